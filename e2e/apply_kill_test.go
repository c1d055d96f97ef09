//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/change/changetest"
	"cordon/internal/fsx"
	"cordon/internal/testenv"
)

// changesDisk reports whether a traced thread is entering a system call that
// can change a file.
func changesDisk(tid int) bool {
	var info struct { // struct ptrace_syscall_info
		op   uint8
		_    [23]byte
		call uint64
		args [6]uint64
	}
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(tid), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	if info.op != unix.PTRACE_SYSCALL_INFO_ENTRY {
		return false
	}
	return info.call == unix.SYS_OPENAT && info.args[2]&unix.O_CREAT != 0 || slices.Contains([]uint64{
		unix.SYS_WRITE, unix.SYS_PWRITE64, unix.SYS_FTRUNCATE, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_UNLINKAT,
		unix.SYS_MKDIRAT, unix.SYS_MKNODAT, unix.SYS_SYMLINKAT, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2,
		unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT,
	}, info.call)
}

// killAt runs cordon under ptrace, and kills it just before the step-th system
// call that can change a file. It reports whether cordon got that far.
func (w *world) killAt(step int, args ...string) (killed bool) {
	w.t.Helper()
	return w.killCommandAt(step, w.command("cordon", args...))
}

func (w *world) killCommandAt(step int, cmd *exec.Cmd) (killed bool) {
	w.t.Helper()
	runtime.LockOSThread() // the tracer is a thread
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr.Ptrace = true
	if err := cmd.Start(); err != nil {
		testenv.Missing(w.t, "ptrace: "+err.Error())
	}
	pid := cmd.Process.Pid
	defer func() { _ = cmd.Process.Release() }()
	for first := true; ; first = false {
		var status unix.WaitStatus
		tid, err := unix.Wait4(-pid, &status, unix.WALL, nil)
		must(w.t, err)
		signal := status.StopSignal()
		switch {
		case !status.Stopped() && tid == pid:
			if !killed && status.ExitStatus() != 0 {
				w.t.Fatalf("%s ended with status %#x", cmd.Args, status)
			}
			return killed
		case !status.Stopped():
			continue
		case first:
			must(w.t, unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_EXITKILL))
		case signal == syscall.SIGTRAP|0x80 && changesDisk(tid):
			if step--; step == 0 {
				must(w.t, unix.Kill(pid, syscall.SIGKILL))
				killed = true
			}
		}
		if signal&0x7f == syscall.SIGTRAP || signal == syscall.SIGSTOP {
			signal = 0
		}
		_ = unix.PtraceSyscall(tid, int(signal)) // the thread may be gone
	}
}

// killWorld has one change of each kind pending.
func killWorld(t *testing.T, apart bool) *world {
	w := asUser(t)
	if apart {
		state, err := os.MkdirTemp("/dev/shm", "cordon-e2e-")
		if err != nil {
			testenv.Missing(t, "/dev/shm")
		}
		t.Cleanup(func() { must(t, fsx.RemoveAll(state)) })
		must(t, os.Chown(state, w.uid, w.gid))
		w.setenv("XDG_STATE_HOME", state)
	}
	w.host("mkdir tofile fixed; echo 1 | tee edit todir tofile/x; chmod 555 fixed").ok()
	w.box(`echo 2 >edit; rm -r todir tofile; mkdir todir; ln -s ../edit todir/link; echo 2 >tofile
chmod 755 fixed; touch fixed/new; chmod 555 fixed`, "--copy").ok()
	return w
}

func TestKilledAtEveryStep(t *testing.T) {
	for name, c := range map[string]struct {
		first, command, back string
		apart                bool
	}{
		"apply":                     {"status", "apply", "undo", false},
		"discard":                   {"status", "discard", "undo", false},
		"undo":                      {"apply", "undo", "apply", false},
		"apply across file systems": {"status", "apply", "undo", true},
		"undo across file systems":  {"apply", "undo", "apply", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := killWorld(t, c.apart)
			state := func() changetest.Tree {
				pending := w.pendingChanges() // the next command, which recovers
				tree := w.tree()
				tree["what is pending"] = pending
				return tree
			}
			w.cordon(c.first).ok()
			before := state()
			w.cordon(c.command).ok()
			after := state()
			w.cordon(c.back).ok()

			rolledBack, completed := 0, 0
			for step := 1; w.killAt(step, c.command); step++ {
				w.killAt(2+step%17, "status") // recovery can be killed too
				switch got := state(); {
				case got.Diff(before) == "":
					rolledBack++
				case got.Diff(after) == "":
					completed++
					w.cordon(c.back).ok()
				default:
					t.Fatalf("killed at step %d, it is neither as before:%s\nnor as after:%s", step, got.Diff(before), got.Diff(after))
				}
			}
			t.Logf("%d kills rolled back, %d completed", rolledBack, completed)
			if rolledBack < 20 || completed < 5 {
				t.Error("the kills missed the transaction")
			}
			if logged := strings.Count(w.cordon("log", "--json").ok().stdout, `"`+c.command+`"`); logged < completed+2 {
				t.Errorf("%d were completed, and %d logged", completed+2, logged)
			}
			w.cordon("verify").ok()
		})
	}
}

func TestARollbackSparesAnEditMadeAfterTheKill(t *testing.T) {
	t.Parallel()
	w := killWorld(t, false)
	for step := 1; !w.exists("edit") || w.read("edit") != "2\n"; step++ {
		w.cordon("status").ok()
		if !w.killAt(step, "apply") {
			t.Fatal("never saw a half-done apply")
		}
	}
	w.write("edit", "the user's\n")
	w.cordon("status").ok().says("rolled back an interrupted apply", "edit.cordon-saved-")
	w.host("cat edit edit.cordon-saved-* tofile/x").ok().prints("the user's\n1\n1\n")
}
