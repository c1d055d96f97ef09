//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

func TestTimeoutSendsTermThenKill(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.box("trap 'echo term > said; exit 0' TERM; sleep 600 & wait", "--timeout", "3s").exits(124).says("timed out after 3s")
		w.box("cat said").ok().prints("term\n")
		w.box("trap '' TERM; sleep 600", "--timeout", "1s", "-q").exits(124).says("timed out")
		w.box("kill -STOP $$", "--timeout", "1s").exits(124)
		w.box("echo quick", "--timeout", "1h").ok()
		w.cordon("verify").ok()
	})
}

// limited runs a script under a limit that needs a cgroup. It skips the test on
// a machine that refuses the limit.
func (w *world) limited(script string, flags ...string) result {
	w.t.Helper()
	r := w.box(script, flags...)
	if r.code == 125 && strings.Contains(r.stderr, "cannot be enforced here") {
		testenv.Missing(w.t, "a cgroup for "+flags[0])
	}
	return r
}

func TestProcessLimit(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		const script = "for i in $(seq 40); do sleep 600 & done; echo all started"
		w.limited(script, "--pids", "20").exits(2).prints("").says("Cannot fork")
		w.box(script, "--pids", "60").ok().prints("all started\n")
		w.cordon("run", "--pids", "3", "true").ok() // the guest's own threads do not count
		w.box("true").ok()
		w.cordon("status", "--json").ok().shows(`"pids_limit": "enforced"`)
	})
}

func TestMemoryLimit(t *testing.T) {
	t.Parallel()
	w := asRoot(t)
	w.limited("exec probe allocate 200", "--memory", "64M").exits(137).says("ran out of memory at --memory 64M")
	w.box("probe allocate 200", "--memory", "1G").ok().prints("ok\n")
	w.box("head -c 200M /dev/zero > /tmp/big", "--memory", "64M").exits(137)
	w.cordon("verify").ok()
}

func TestCPULimitIsSetAndRemoved(t *testing.T) {
	t.Parallel()
	w := asRoot(t)
	w.limited("true", "--cpus", "1").ok()
	run := w.start("echo ready; read x", "--cpus", "0.05")
	guest := w.host(fmt.Sprintf("cat /proc/%d/task/*/children", run.cmd.Process.Pid)).ok().stdout
	name := w.host("grep -o 'cordon-.*' /proc/" + strings.TrimSpace(guest) + "/cgroup | head -1").ok().stdout
	find := "find /sys/fs/cgroup -type d -name " + strings.TrimSpace(name) + " 2>/dev/null"
	w.host("for d in $(" + find + "); do cat $d/cpu.cfs_quota_us $d/cpu.max 2>/dev/null || true; done").shows("5000")
	run.finish().ok()
	w.host(find).prints("")
}

func TestALimitThatCannotBeEnforcedIsRefused(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		const noCgroups = "mount -t tmpfs none /sys/fs/cgroup"
		flags := []string{"--memory 1G", "--cpus 1"}
		if w.uid == 0 {
			flags = append(flags, "--pids 100")
			w.rearranged(noCgroups, "cordon run true; cordon status --json").ok().shows(`"pids_limit": "unavailable"`)
		}
		for _, flag := range flags {
			w.rearranged(noCgroups, "cordon run "+flag+" echo ran").exits(125).prints("").says(strings.Fields(flag)[0]+" cannot be enforced", "systemd-run")
		}
	})
}

func TestTmpHasASize(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		const fill = "head -c 3M /dev/zero > /tmp/big"
		w.box(fill, "--tmp", "2M").exits(1).says("No space left")
		w.box(fill).ok()
	})
}

func TestAFullDiskStopsARunAndLosesNothing(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		disk := w.root + "/disk"
		w.mkdir(disk)
		w.setenv("XDG_STATE_HOME", disk)
		mount := "mount -t tmpfs -o size=32m,uid=" + strconv.Itoa(w.uid) + " none " + disk
		w.rearranged(mount, `set +e
			cordon run sh -c 'echo work > kept; fallocate -l 20M big; cat /dev/zero > more; sleep 600'; echo stopped $?
			cordon verify >/dev/null; echo verified $?
			cordon run --min-free-disk 4M echo ran; echo refused $?
			cordon discard big more >&2; cordon gc --undo
			cordon run -q sh -c 'ls; cat kept'`).
			prints("stopped 125\nverified 0\nrefused 125\nkept\nwork\n").says("the run was stopped", "nearly full", "gc --undo")
		if entries, _ := os.ReadDir(w.project); len(entries) != 0 {
			t.Fatal("the project changed")
		}
	})
}
