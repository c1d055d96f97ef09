// Package native builds a box from the running kernel: namespaces, Landlock,
// seccomp and cgroups. It needs no daemon, no root and no other program.
package native

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/fault"
	"cordon/internal/guest"
	"cordon/internal/mountinfo"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// Backend implements backend.Backend.
type Backend struct {
	Mounts mountinfo.Table
	Spare  *Spare // may be nil
}

// process is a guest that is the supervisor's child. Until it is reaped, its
// pid cannot come to mean another process.
type process struct {
	pid      int
	socket   int
	conn     *wire.Conn
	landlock bool
	limits   *limits
	mounts   mountinfo.Table
	reaped   bool
}

// Start implements backend.Backend.
func (b Backend) Start(p *policy.Policy) (backend.Guest, error) {
	if abi := guest.LandlockABI(); abi < guest.MinLandlockABI && !p.WithoutLandlock {
		return nil, fault.New("this kernel offers Landlock ABI %d, and cordon needs %d or later", abi, guest.MinLandlockABI).
			Hint("use Linux 5.19 or later with landlock in its lsm= list, or give up that second wall with --without-landlock")
	}
	// A spare guest in cordon's own cgroup would keep it from being delegated.
	if l := p.Limits; l.Memory != 0 || l.CPUs != 0 || l.Pids != 0 {
		b.Spare.take(false)
	}
	limits, err := newLimits(p.Limits, b.Mounts)
	if err != nil {
		return nil, err
	}
	g := b.Spare.take(limits.unified == nil)
	if g == nil {
		if g, err = start(limits.unified); err != nil {
			return nil, errors.Join(err, limits.release())
		}
	}
	g.landlock, g.limits, g.mounts = !p.WithoutLandlock, limits, b.Mounts
	return g, nil
}

func (g *process) Conn() *wire.Conn { return g.conn }

func (g *process) Prepare(s *wire.Setup) []*os.File {
	s.Landlock, s.Processes = g.landlock, g.limits.byRlimit
	s.FewProcesses = g.limits.asked.Pids != 0
	return g.limits.tasks
}

func (g *process) Explain(f *wire.Failed) error { return diagnoseSetup(f, g.mounts, readSetting) }

func (g *process) OutOfMemory() bool { return g.limits.group.OutOfMemory() }

// Kill works because the kernel ends a PID namespace with its first process,
// and reports that one's end only after all the others'.
func (g *process) Kill() {
	if !g.reaped {
		_ = unix.Kill(g.pid, unix.SIGKILL)
		reap(g.pid)
		g.reaped = true
	}
}

// Close does not wait for the kernel to take down the mounts of a box that has
// ended in order: unmounting an overlay writes out everything that is dirty on
// its file system.
func (g *process) Close() error {
	defer unix.Close(g.socket)
	if !g.reaped {
		g.awaitGoodbye()
		if g.limits.release() == nil {
			_ = unix.Kill(g.pid, unix.SIGKILL)
			go reap(g.pid)
			return nil
		}
		g.Kill()
	}
	return g.limits.release()
}

// awaitGoodbye gives the guest a moment to leave its cgroups.
func (g *process) awaitGoodbye() {
	if len(g.limits.tasks) == 0 {
		return
	}
	_ = unix.Shutdown(g.socket, unix.SHUT_WR)
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(g.socket), Events: unix.POLLRDHUP}}, 100); n > 0 {
			return
		}
	}
}

func reap(pid int) {
	for {
		if _, err := unix.Wait4(pid, nil, 0, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}
