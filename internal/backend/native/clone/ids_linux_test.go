package clone

import "testing"

func TestRootGetsTheIDsThatItHas(t *testing.T) {
	if got := identity("         0       1000          1\n         1     100000      65536\n"); got != "0 0 1\n1 1 65536\n" {
		t.Fatalf("%q", got)
	}
}
