//go:build linux

package e2e

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"cordon/internal/fsx"
)

// processesIn lists the processes of the world at root: those that work in it,
// and the suite's own programs whose environment names it.
func processesIn(root string) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		dir := "/proc/" + e.Name()
		cwd, _ := os.Readlink(dir + "/cwd")
		belongs := strings.HasPrefix(cwd+"/", root+"/")
		if exe, _ := os.Readlink(dir + "/exe"); !belongs && strings.HasPrefix(exe, binDir+"/") {
			env, _ := os.ReadFile(dir + "/environ")
			belongs = bytes.Contains(env, []byte("="+root+"/"))
		}
		if belongs {
			pids = append(pids, pid)
		}
	}
	return pids
}

// removeWorld ends what a test has left running, such as a warm box or a
// program whose terminal has just closed, and then removes its files. Asking
// first lets cordon give back its cgroups.
func removeWorld(t *testing.T, root string) {
	asked := map[int]bool{}
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		pids := processesIn(root)
		for _, pid := range pids {
			if time.Since(start) > 2*time.Second {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			} else if !asked[pid] {
				asked[pid] = true
				_ = syscall.Kill(pid, syscall.SIGTERM)
			}
		}
		var err error
		if len(pids) == 0 {
			// A process on its way out no longer shows, and may still write.
			if err = fsx.RemoveAll(root); err == nil {
				return
			}
		}
		if time.Since(start) > time.Minute {
			t.Errorf("cannot remove %s: %v; its processes are %v", root, err, pids)
			return
		}
	}
}

func TestAWorldEndsWithWhatRunsInIt(t *testing.T) {
	t.Parallel()
	var root string
	t.Run("busy", func(t *testing.T) {
		w := asUser(t)
		root = w.root
		w.host(`setsid sh -c 'while :; do mkdir -p ~/busy/$((i=i+1)); done' </dev/null >/dev/null 2>&1 &`).ok()
		eventually(t, "the writer", func() bool { return w.exists(w.home+"/busy/1") && len(processesIn(root)) > 0 })
	})
	if root == "" {
		return // it was skipped, and has said why
	}
	if _, err := os.Stat(root); err == nil || len(processesIn(root)) > 0 {
		t.Errorf("%s or its processes %v are still there", root, processesIn(root))
	}
}
