//go:build unix

package sys

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("it never came true that %s", what)
		}
	}
}

func TestASocketInADeepDirectory(t *testing.T) {
	path := filepath.Join(t.TempDir(), strings.Repeat("d", 200))
	must(t, os.Mkdir(path, 0o700))
	dir, err := unix.Open(path, OpenHandle|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	must(t, err)
	defer unix.Close(dir)
	listener, err := net.Listen("unix", Beneath(dir, "s"))
	must(t, err)
	defer listener.Close()
	if info, err := os.Lstat(path + "/s"); err != nil || info.Mode().Type() != os.ModeSocket {
		t.Fatalf("the socket is not in the directory: %v", err)
	}
	conn, err := net.Dial("unix", Beneath(dir, "s"))
	must(t, err)
	must(t, conn.Close())
}

func TestTheOtherEndOfASocket(t *testing.T) {
	pair, err := Socketpair()
	must(t, err)
	defer unix.Close(pair[0])
	if peer, err := PeerOf(pair[0]); err != nil || peer != (Peer{os.Geteuid(), os.Getpid()}) {
		t.Errorf("the peer is %+v, %v", peer, err)
	}
	if n, _ := AwaitInput(pair[0], 0); n > 0 {
		t.Error("there is input before any was written")
	}
	_, err = unix.Write(pair[1], []byte("x"))
	must(t, err)
	eventually(t, "there is input", func() bool { n, _ := AwaitInput(pair[0], 10); return n == 1 })
	if HungUp(pair[0]) {
		t.Error("input was taken for a hang-up")
	}
	must(t, unix.Close(pair[1]))
	eventually(t, "it has hung up", func() bool { return HungUp(pair[0]) })
}

func TestTheLifeOfAProcess(t *testing.T) {
	cmd := exec.Command("sleep", "600")
	must(t, cmd.Start())
	defer cmd.Process.Kill() //nolint:errcheck // it has ended, unless the test failed
	pid := cmd.Process.Pid
	exit, err := WatchExit(pid)
	must(t, err)
	defer exit.Close()
	start := StartOf(pid)
	if start == "" || Stopped(pid) || exit.Wait(0) {
		t.Fatalf("a running process: start %q, stopped %v", start, Stopped(pid))
	}
	must(t, cmd.Process.Signal(unix.SIGSTOP))
	eventually(t, "it is stopped", func() bool { return Stopped(pid) })
	must(t, cmd.Process.Kill())
	eventually(t, "it has ended", func() bool { return exit.Wait(time.Second) })
	if _ = cmd.Wait(); StartOf(pid) == start {
		t.Error("it is still there")
	}
}

// A lock of the process's own would not stand in the way of its second file.
func TestALockBelongsToItsOpenFile(t *testing.T) {
	holder, err := os.Create(filepath.Join(t.TempDir(), "lock"))
	must(t, err)
	asker, err := os.Open(holder.Name())
	must(t, err)
	defer asker.Close()
	locked := func() bool {
		lock := unix.Flock_t{Type: unix.F_RDLCK}
		must(t, unix.FcntlFlock(asker.Fd(), GetOpenLock, &lock))
		return lock.Type != unix.F_UNLCK
	}
	must(t, unix.FcntlFlock(holder.Fd(), SetOpenLock, &unix.Flock_t{Type: unix.F_WRLCK}))
	if !locked() {
		t.Error("the lock is not seen")
	}
	must(t, holder.Close())
	eventually(t, "it is free", func() bool { return !locked() })
}

func TestAnInheritedDescriptorGoesNoFurther(t *testing.T) {
	fd, err := unix.Open(os.DevNull, unix.O_RDONLY, 0)
	must(t, err)
	defer unix.Close(fd)
	must(t, CloseOnExecFrom(uint(fd)))
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC == 0 {
		t.Errorf("its flags are %d, %v", flags, err)
	}
}
