//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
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

// prepareVM knows the processes of a stage's jail by the share that they see.
func prepareVM(s *stage) {
	needVM(s.t)
	s.leftovers = func() (jailed []string) {
		tables, _ := filepath.Glob("/proc/[0-9]*/mountinfo")
		for _, path := range tables {
			if table, _ := os.ReadFile(path); strings.Contains(string(table), " /share"+s.project+" ") {
				jailed = append(jailed, filepath.Dir(path))
			}
		}
		return jailed
	}
}
