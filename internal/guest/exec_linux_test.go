package guest

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"cordon/internal/testenv"
	"cordon/internal/wire"
)

func init() { testenv.Seed(100) }

// execRig is a mender outside any box, with the test as its supervisor.
type execRig struct {
	*testing.T
	*mender
	supervisor *wire.Conn
}

// inExecRig runs a test in a process of its own, on a thread whose exec calls
// are notified as before Linux 5.19: any signal breaks one off.
func inExecRig(t *testing.T, test func(execRig)) {
	const inside = "CORDON_TEST_EXEC_RIG"
	if os.Getenv(inside) == "" {
		testenv.Namespaces(t)
		// A runtime that is stuck cannot time itself out.
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, "/proc/self/exe", "-test.run=^"+t.Name()+"$")
		cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
		cmd.Env = append(os.Environ(), inside+"=1", "GOMAXPROCS=4", "GOGC=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWUSER, Pdeathsig: unix.SIGKILL, Setpgid: true,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	runtime.LockOSThread()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	m := newMender(wire.NewConn(wire.NewUnix(pair[0])))
	<-m.listening
	listener, err := seccomp(filter(execCalls()), unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	if err != nil {
		t.Fatal(err)
	}
	m.start(listener)
	test(execRig{t, m, wire.NewConn(wire.NewUnix(pair[1]))})
}

func (r execRig) spawn(argv ...string) int {
	pid, err := r.forkFor(&wire.Spawn{})(argv[0], argv, &syscall.ProcAttr{Files: []uintptr{0, 1, 2}})
	if err != nil {
		r.Fatal(err)
	}
	return pid
}

func (r execRig) wait(pid, flags int) (status unix.WaitStatus) {
	if _, err := unix.Wait4(pid, &status, flags, nil); err != nil {
		r.Fatal(err)
	}
	return status
}

func TestARestartedCallIsOneQuestion(t *testing.T) {
	inExecRig(t, func(r execRig) {
		r.execs.watch(&wire.Watch{Programs: []string{"false"}})
		pid := r.spawn("/bin/sh", "-c", "/bin/true unwatched; exec /bin/false")
		var got []wire.Exec
		for len(got) < 2 {
			m, _, err := r.supervisor.Receive()
			if err != nil {
				r.Fatal(err)
			}
			got = append(got, m.Execs...)
		}
		if got[0].ID != 0 || got[1].ID == 0 {
			r.Fatalf("only the second should wait: %+v", got)
		}
		for round := range 5 {
			_ = unix.Kill(pid, unix.SIGSTOP)
			r.wait(pid, unix.WUNTRACED)
			if round == 4 { // while no call is there to take it
				r.settle(&wire.Verdict{ID: got[1].ID})
			}
			_ = unix.Kill(pid, unix.SIGCONT)
		}
		if status := r.wait(pid, 0); status.ExitStatus() != 1 {
			r.Fatal(status)
		}
		_ = r.conn.Send(wire.Message{Started: &wire.Started{}})
		if m, _, _ := r.supervisor.Receive(); m.Started == nil {
			r.Fatalf("it asked again: %+v", m)
		}
	})
}

func TestArgumentsAreReadAsTheyWereGiven(t *testing.T) {
	sizes := rapid.OneOf(rapid.IntRange(0, 20), rapid.IntRange(pageSize-20, 3*pageSize), rapid.Just(maxArgBytes/2))
	rapid.Check(t, func(t *rapid.T) {
		var want []string
		for i, size := range rapid.SliceOfN(sizes, 0, 12).Draw(t, "sizes") {
			want = append(want, strings.Repeat(string(rune('a'+i)), size))
		}
		list, _ := syscall.SlicePtrFromStrings(want)
		var pinned runtime.Pinner
		defer pinned.Unpin()
		pinned.Pin(&list[0])
		r := reader{pid: os.Getpid()}
		got, cut, err := r.list(uint64(uintptr(unsafe.Pointer(&list[0]))))
		whole := strings.Join(want, "")
		if err != nil || cut != (len(whole) > maxArgBytes) || strings.Join(got, "") != whole[:min(len(whole), maxArgBytes)] || !cut && !slices.Equal(got, want) {
			t.Fatalf("%d arguments, cut %v: %v", len(got), cut, err)
		}
	})
}
