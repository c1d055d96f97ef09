// Package reaper starts a guest that has no PID namespace. It is an ordinary child
// of the supervisor's, which adopts the orphans of its commands and ends them.
package reaper

import (
	"errors"
	"math"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/native/clone"
	"cordon/internal/fault"
	"cordon/internal/guest"
	"cordon/internal/wire"
)

// Guest is the part of a backend.Guest that concerns the process.
type Guest struct {
	Child  clone.Child
	socket *wire.Unix
	conn   *wire.Conn
	reaped bool
}

// Start starts the guest of that name, in a version 2 cgroup if that is not nil.
func Start(name string, cgroup *os.File) (*Guest, error) {
	if !guest.OwnProc() {
		return nil, fault.New("/proc is not that of cordon's PID namespace, so the run's processes could not be told from others").
			Hint("mount one for it, as `unshare --mount-proc` does")
	}
	// Whatever the caller's shell left open must not reach the command.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("close_range", err)
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(pair[1])
	attr := &syscall.SysProcAttr{Setsid: true}
	if cgroup != nil {
		attr.UseCgroupFD, attr.CgroupFD = true, int(cgroup.Fd())
	}
	// It has no parent-death signal: it must outlive a supervisor that is killed,
	// for long enough to end the run.
	pid, err := syscall.ForkExec("/proc/self/exe", []string{name}, &syscall.ProcAttr{
		Env:   clone.GuestEnv(),
		Files: []uintptr{null.Fd(), null.Fd(), null.Fd(), uintptr(pair[1])},
		Sys:   attr,
	})
	if err != nil {
		_ = unix.Close(pair[0])
		return nil, fault.New("cannot start the run: %w", err)
	}
	if fd, err := unix.PidfdOpen(pid, 0); err == nil {
		go keepAwake(fd)
	}
	socket := wire.NewUnix(pair[0])
	return &Guest{Child: clone.Child{PID: pid}, socket: socket, conn: wire.NewConn(socket)}, nil
}

// keepAwake resumes the guest whenever it is stopped, until it ends. Unlike PID 1
// it can be, and the supervisor may be waiting for its answer with no clock running.
func keepAwake(pidfd int) {
	defer unix.Close(pidfd)
	for {
		err := unix.Waitid(unix.P_PIDFD, pidfd, new(unix.Siginfo), unix.WSTOPPED, nil)
		if err != nil && !errors.Is(err, unix.EINTR) || unix.PidfdSendSignal(pidfd, unix.SIGCONT, nil, 0) != nil {
			return
		}
	}
}

// Conn implements backend.Guest.
func (g *Guest) Conn() *wire.Conn { return g.conn }

// Reaped reports whether the guest's pid may be another's by now.
func (g *Guest) Reaped() bool { return g.reaped }

// Kill ends the guest last, as its orphans could not be found after it.
func (g *Guest) Kill() {
	if g.reaped {
		return
	}
	const patience = 10 * time.Second // a process may be stuck in the kernel
	for start := time.Now(); guest.SignalDescendants(g.Child.PID, unix.SIGKILL) && time.Since(start) < patience; {
		time.Sleep(5 * time.Millisecond)
	}
	g.Child.Kill()
	g.Child.Reap()
	g.reaped = true
}

// Close implements backend.Guest.
func (g *Guest) Close() error {
	g.Kill()
	g.socket.Close()
	return nil
}
