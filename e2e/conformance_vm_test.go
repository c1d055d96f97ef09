//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/backend/vm"
	"cordon/internal/policy"
	"cordon/internal/testenv"
)

// needVM returns the flags of a run in a virtual machine, for any user.
func needVM(t *testing.T) []string {
	t.Helper()
	if err := (vm.Backend{}).In(os.TempDir(), "").Look(&policy.Policy{}).Unavailable; err != nil {
		testenv.Missing(t, "what the vm backend needs: "+err.Error())
	}
	return []string{"--backend", "vm"}
}

// repeatsInVM names the cases that root is spared, as emulation makes them dear.
// They try the gateway, the guest or git, which the user's machine runs alike.
func repeatsInVM(r rig, who string, b behaviour) bool {
	return r.name == "vm" && who == "root" && slices.Contains([]string{"commits", "secret", "rules", "time-out"}, b.name)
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
