//go:build !linux

package replica

import (
	"os"
	"testing"
)

func dropFileCapabilities(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Fatal("modes do not bind root here; run the tests as another user")
	}
}
