//go:build linux

package e2e

import (
	"testing"

	"cordon/internal/backend/vm"
	"cordon/internal/policy"
	"cordon/internal/testenv"
)

// needVM returns the flags of a run in a virtual machine, for any user.
func needVM(t *testing.T) []string {
	t.Helper()
	if err := (vm.Backend{}).Look(&policy.Policy{}).Unavailable; err != nil {
		testenv.Missing(t, "what the vm backend needs: "+err.Error())
	}
	return []string{"--backend", "vm"}
}

func prepareVM(s *stage) { needVM(s.t) }
