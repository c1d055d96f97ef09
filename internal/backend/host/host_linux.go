// Package host runs a command with no walls. Its guest is an ordinary process of
// the user's, which adopts the command's orphans, reports the programs that they
// start, and ends them with the run.
package host

import (
	"errors"
	"math"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/backend/native/clone"
	"cordon/internal/fault"
	"cordon/internal/guest"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// Backend implements backend.Backend.
type Backend struct{}

// Features implements backend.Backend.
func (Backend) Features() backend.Features { return backend.WriteThrough | backend.HostSystem }

// Look implements backend.Backend.
func (Backend) Look(p *policy.Policy) backend.Standing {
	return backend.Standing{Unavailable: p.CheckHost(), Detail: "no walls", Lost: []string{"all containment: a run has your files, keys and network"}}
}

// process is a guest that is the supervisor's child.
type process struct {
	child  clone.Child
	socket *wire.Unix
	conn   *wire.Conn
	reaped bool
}

// Start implements backend.Backend.
func (b Backend) Start(p *policy.Policy) (backend.Guest, error) {
	if err := p.CheckHost(); err != nil {
		return nil, err
	}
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
	// It has no parent-death signal: it must outlive a supervisor that is killed,
	// for long enough to end the run.
	pid, err := syscall.ForkExec("/proc/self/exe", []string{guest.BareName}, &syscall.ProcAttr{
		Env:   []string{"GOMAXPROCS=" + strconv.Itoa(clone.GuestProcessors)},
		Files: []uintptr{null.Fd(), null.Fd(), null.Fd(), uintptr(pair[1])},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		_ = unix.Close(pair[0])
		return nil, fault.New("cannot start the run: %w", err)
	}
	if fd, err := unix.PidfdOpen(pid, 0); err == nil {
		go keepAwake(fd)
	}
	socket := wire.NewUnix(pair[0])
	return &process{child: clone.Child{PID: pid}, socket: socket, conn: wire.NewConn(socket)}, nil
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

func (g *process) Conn() *wire.Conn               { return g.conn }
func (g *process) Prepare(*wire.Setup) []*os.File { return nil }
func (g *process) Explain(f *wire.Failed) error   { return f }
func (g *process) MemoryKills() int               { return 0 }

// Measure reads back the one thing that is in force. It keeps a set-user-ID
// program from putting itself out of the time-out's reach.
func (g *process) Measure(*wire.Ready) (backend.Layers, error) {
	if !strings.Contains(clone.ReadProc(strconv.Itoa(g.child.PID)+"/status"), "\nNoNewPrivs:\t1\n") {
		return nil, fault.New("the kernel does not show no_new_privs in force for the run")
	}
	return backend.Layers{"no_new_privs": backend.Enforced}, nil
}

func (g *process) Pause() (func(), int, error) {
	return nil, 0, fault.New("a run on the host backend cannot be paused")
}

// Kill ends the guest last, as its orphans could not be found after it.
func (g *process) Kill() {
	if g.reaped {
		return
	}
	const patience = 10 * time.Second // a process may be stuck in the kernel
	for start := time.Now(); guest.SignalDescendants(g.child.PID, unix.SIGKILL) && time.Since(start) < patience; {
		time.Sleep(5 * time.Millisecond)
	}
	g.child.Kill()
	g.child.Reap()
	g.reaped = true
}

func (g *process) Close() error {
	g.Kill()
	g.socket.Close()
	return nil
}
