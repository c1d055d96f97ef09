// Package native builds a box from the running kernel: namespaces, Landlock,
// seccomp and cgroups. It needs no daemon, no root and no other program.
package native

import (
	"errors"
	"math"
	"os"
	"syscall"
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
}

// process is a guest that is the supervisor's child. It is reaped only in
// Close, so until then its pid cannot come to mean another process.
type process struct {
	pid      int
	socket   int
	conn     *wire.Conn
	landlock bool
	limits   *limits
	mounts   mountinfo.Table
	killed   bool
}

// Start implements backend.Backend.
func (b Backend) Start(p *policy.Policy) (backend.Guest, error) {
	if abi := guest.LandlockABI(); abi < guest.MinLandlockABI && !p.WithoutLandlock {
		return nil, fault.New("this kernel offers Landlock ABI %d, and cordon needs %d or later", abi, guest.MinLandlockABI).
			Hint("use Linux 5.19 or later with landlock in its lsm= list, or give up that second wall with --without-landlock")
	}
	limits, err := newLimits(p.Limits, b.Mounts)
	if err != nil {
		return nil, err
	}
	g := &process{landlock: !p.WithoutLandlock, limits: limits, mounts: b.Mounts}
	if err := g.start(); err != nil {
		return nil, errors.Join(err, limits.release())
	}
	return g, nil
}

func (g *process) start() error {
	// Whatever the caller's shell left open must not reach the guest.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fault.New("cannot close inherited descriptors: %w", err).Hint("cordon needs Linux 5.12 or later")
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(pair[1])
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(null)

	attr := &syscall.SysProcAttr{
		// Go borrows the parent's memory until exec for every child but one in
		// a new user namespace, which waits for the parent to map its ids. A
		// real fork costs milliseconds, so the ids are mapped after exec: the
		// guest does nothing before it is asked to.
		Cloneflags: unix.CLONE_VM | unix.CLONE_VFORK | unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
			unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWNET,
		Setsid:    true,
		Pdeathsig: unix.SIGKILL,
		// What set-up needs must be ambient to outlast exec. An overlay keeps
		// the capabilities of its maker, and uses them to copy files up.
		AmbientCaps: []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_SETUID, unix.CAP_SETGID,
			unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_CHOWN, unix.CAP_SETFCAP,
		},
	}
	if dir := g.limits.unified; dir != nil {
		attr.UseCgroupFD, attr.CgroupFD = true, int(dir.Fd())
	}
	g.pid, err = syscall.ForkExec("/proc/self/exe", []string{guest.Name}, &syscall.ProcAttr{
		// A fixed GOMAXPROCS keeps the guest's threads few on any machine.
		Env:   []string{"GOMAXPROCS=4"},
		Files: []uintptr{uintptr(null), uintptr(null), uintptr(null), uintptr(pair[1])},
		Sys:   attr,
	})
	if err == nil {
		if err = mapIDs(g.pid); err != nil {
			g.Kill()
			g.reap()
		}
	}
	if err != nil {
		_ = unix.Close(pair[0])
		return diagnoseStart(err, readSetting)
	}
	g.socket, g.conn = pair[0], wire.NewConn(wire.NewUnix(pair[0]))
	return nil
}

func (g *process) Conn() *wire.Conn { return g.conn }

func (g *process) Prepare(s *wire.Setup) []*os.File {
	s.Landlock, s.Processes = g.landlock, g.limits.byRlimit
	return g.limits.tasks
}

func (g *process) Explain(f *wire.Failed) error { return diagnoseSetup(f, g.mounts, readSetting) }

func (g *process) OutOfMemory() bool { return g.limits.group.OutOfMemory() }

// Kill works because the kernel ends a PID namespace with its first process.
func (g *process) Kill() {
	g.killed = true
	_ = unix.Kill(g.pid, unix.SIGKILL)
}

// Close does not wait for the kernel to take down the mounts of a box that has
// ended in order: unmounting an overlay writes out everything that is dirty on
// its file system. After a Kill, only that wait shows that all has ended.
func (g *process) Close() error {
	inOrder := !g.killed
	if inOrder && len(g.limits.tasks) > 0 {
		g.awaitGoodbye()
	}
	g.Kill()
	_ = unix.Close(g.socket)
	if inOrder && g.limits.release() == nil {
		go g.reap()
		return nil
	}
	g.reap()
	return g.limits.release()
}

// awaitGoodbye gives the guest a moment to leave its cgroups.
func (g *process) awaitGoodbye() {
	_ = unix.Shutdown(g.socket, unix.SHUT_WR)
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(g.socket), Events: unix.POLLRDHUP}}, 100); n > 0 {
			return
		}
	}
}

func (g *process) reap() {
	for {
		if _, err := unix.Wait4(g.pid, nil, 0, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}
