//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"cordon/internal/testenv"
)

func isApart() bool { return os.Getenv(builtIn) != "" }

// runApart runs the test again in PID and mount namespaces of its own, and for
// root in cgroups of its own, so that all that is found there is its doing.
func runApart(t *testing.T) {
	args := []string{"--pid", "--fork", "--kill-child", "--mount-proc"}
	script := `"$@"; exit $?` // the shell stays, to reap orphans
	var groups []string
	if os.Geteuid() != 0 {
		args = append(args, "--map-current-user")
	} else {
		groups = ownCgroups()
		script = "mount --make-rshared /; " + script // or a mount could not leak
	}
	for _, own := range groups {
		dir, err := os.MkdirTemp(own, "soak-")
		if err != nil {
			testenv.Missing(t, "a cgroup: "+err.Error())
		}
		t.Cleanup(func() {
			eventually(t, "the removal of "+dir, func() bool {
				for _, left := range cgroupsIn(dir) {
					_ = os.Remove(left)
				}
				return os.Remove(dir) == nil
			})
		})
		script = "echo 0 > '" + dir + "/cgroup.procs'; " + script
	}
	testenv.Namespaces(t)
	testenv.Landlock(t)
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(testenv.Program(t, "unshare"), append(args, "sh", "-ec", script, "sh",
		self, "-test.v", "-test.timeout", flag.Lookup("test.timeout").Value.String(), "-test.run", "^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")...)
	cmd.Env = append(os.Environ(), builtIn+"="+binDir)
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatal("it did not pass: ", err)
	}
}

// ownCgroups returns this process's cgroup in the hierarchy that counts processes.
func ownCgroups() (dirs []string) {
	membership, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.FieldsSeq(string(membership)) {
		if parts := strings.SplitN(line, ":", 3); parts[1] == "pids" || parts[1] == "" && dirs == nil {
			dirs = []string{filepath.Join("/sys/fs/cgroup", parts[1], parts[2])}
		}
	}
	return dirs
}

func cgroupsIn(dir string) (groups []string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.IsDir() {
			groups = append(groups, filepath.Join(dir, e.Name()))
		}
	}
	return groups
}

// aftermath looks, in a test that runs apart, for what cordon has left behind.
type aftermath struct {
	w      *world
	mounts string
}

func newAftermath(w *world) *aftermath { return &aftermath{w, w.read("/proc/self/mountinfo")} }

// processes describes all but the test and its shell, by their ids.
func (a *aftermath) processes() map[int]string {
	found := map[int]string{}
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, _ := strconv.Atoi(e.Name()); pid > 1 && pid != os.Getpid() {
			if stat, err := os.ReadFile("/proc/" + e.Name() + "/stat"); err == nil {
				found[pid] = string(stat[:min(len(stat), 50)])
			}
		}
	}
	return found
}

// settles waits for the kernel to finish, and fails with what is still wrong then.
func (a *aftermath) settles(wrong func() string) {
	a.w.t.Helper()
	for began := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		if what := wrong(); what == "" {
			return
		} else if time.Since(began) > time.Minute {
			a.w.t.Fatal(what)
		}
	}
}

// expectOnly wants no process but the keeper, if that is not 0, and its guest.
func (a *aftermath) expectOnly(keeper int) {
	a.w.t.Helper()
	a.settles(func() string { return a.otherThan(keeper) })
}

func (a *aftermath) otherThan(keeper int) (complaint string) {
	if found := a.processes(); keeper == 0 && len(found) > 0 || keeper != 0 && (len(found) != 2 || found[keeper] == "") {
		return fmt.Sprintf("with keeper %d, the processes are %v", keeper, found)
	}
	return ""
}

// descriptors lists what each process has open. Only root may look at a guest's.
func (a *aftermath) descriptors() map[int][]string {
	open := map[int][]string{}
	for pid := range a.processes() {
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, link := range links {
			target, _ := os.Readlink(link)
			open[pid] = append(open[pid], target)
		}
		slices.Sort(open[pid])
	}
	return open
}

func (a *aftermath) expectDescriptors(before map[int][]string) {
	a.w.t.Helper()
	a.settles(func() string {
		for pid, now := range a.descriptors() {
			if len(now) > len(before[pid]) {
				return fmt.Sprintf("process %d had %q open, and now has %q", pid, before[pid], now)
			}
		}
		return ""
	})
}

func (a *aftermath) expectNothingLeft() {
	w := a.w
	w.t.Helper()
	a.expectOnly(0)
	w.hasNoKeeperFiles()
	if now := w.read("/proc/self/mountinfo"); now != a.mounts {
		w.t.Errorf("the mounts were\n%s\nand are\n%s", a.mounts, now)
	}
	for _, own := range ownCgroups() {
		if left := cgroupsIn(own); os.Geteuid() == 0 && len(left) > 0 {
			w.t.Errorf("cgroups are left: %q", left)
		}
	}
	lock, err := os.Open(w.logDir() + "/lock")
	must(w.t, err)
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil || !strings.HasPrefix(w.read(lock.Name()), "-") {
		w.t.Errorf("the box's lock says %q: %v", w.read(lock.Name()), err)
	}
}
