// Package native builds a box from the running kernel: namespaces, Landlock,
// seccomp and cgroups. It needs no daemon, no root and no other program.
package native

import (
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/backend/limits"
	"cordon/internal/backend/native/clone"
	"cordon/internal/cgroup"
	"cordon/internal/fault"
	"cordon/internal/guest"
	"cordon/internal/mountinfo"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// Backend implements backend.Backend.
type Backend struct{}

// process is a guest that is the supervisor's child.
type process struct {
	child      *clone.Child
	socket     *wire.Unix
	conn       *wire.Conn
	landlock   bool
	limits     *limits.Set
	namespaces func() map[string]bool
	ownStatus  func() string
	reaped     bool
}

// dying is read-locked for each guest that Close has killed and not waited for.
var dying sync.RWMutex

// awaitDying returns when those guests have left cordon's cgroup.
func awaitDying() {
	dying.Lock()
	defer dying.Unlock()
}

func checkLandlock(p *policy.Policy) error {
	if abi := guest.LandlockABI(); abi < guest.MinLandlockABI && !p.WithoutLandlock {
		return fault.New("this kernel offers Landlock ABI %d, and cordon needs %d or later", abi, guest.MinLandlockABI).
			Hint("use Linux 5.19 or later with landlock in its lsm= list, or give up that second wall with --without-landlock")
	}
	return nil
}

// Start implements backend.Backend.
func (Backend) Start(p *policy.Policy) (backend.Guest, error) {
	if err := checkLandlock(p); err != nil {
		return nil, err
	}
	// A guest that has started can no longer be put in a version 2 cgroup, and
	// would keep cordon's own from being delegated. So would one that is dying.
	child := clone.Early()
	if l := p.Limits; l.Memory != 0 || l.CPUs != 0 || l.Pids != 0 {
		dismiss(child)
		child = nil
		if !cgroup.OnVersion1() {
			awaitDying()
		}
	}
	set, err := limits.New(p.Limits, true)
	if err != nil {
		return nil, err
	}
	if set.Unified != nil {
		dismiss(child)
		child = nil
	}
	if child == nil {
		if child, err = clone.Start(set.Unified); err != nil {
			return nil, errors.Join(diagnoseStart(err, clone.ReadProc), set.Release())
		}
	}
	socket := wire.NewUnix(child.Socket)
	g := &process{child: child, socket: socket, conn: wire.NewConn(socket), landlock: !p.WithoutLandlock, limits: set}
	g.namespaces = sync.OnceValue(func() map[string]bool { return measureNamespaces(child.PID) })
	g.ownStatus = sync.OnceValue(func() string { return clone.ReadProc("thread-self/status") })
	go func() { g.namespaces(); g.ownStatus() }()
	return g, nil
}

// Dismiss ends the guest that was started with this process, for a run that
// needs none.
func Dismiss() { dismiss(clone.Early()) }

func (g *process) Conn() *wire.Conn { return g.conn }

func (g *process) Prepare(s *wire.Setup) []*os.File {
	s.Landlock = g.landlock
	return g.limits.Prepare(s)
}

func (g *process) Explain(f *wire.Failed) error {
	mounts, _ := mountinfo.Read()
	return diagnoseSetup(f, mounts, clone.ReadProc)
}

func (g *process) MemoryKills() int { return g.limits.MemoryKills() }

func (g *process) Kill() {
	if !g.reaped {
		g.child.Kill()
		g.child.Reap()
		g.reaped = true
	}
}

// Close does not wait for the kernel to take down the mounts of a box that has
// ended in order: unmounting an overlay writes out everything that is dirty on
// its file system.
func (g *process) Close() error {
	defer g.socket.Close()
	if !g.reaped {
		g.awaitGoodbye()
		if g.limits.Release() == nil {
			g.child.Kill()
			dying.RLock()
			go func() {
				defer dying.RUnlock()
				g.child.Reap()
			}()
			return nil
		}
		g.Kill()
	}
	return g.limits.Release()
}

// awaitGoodbye gives the guest a moment to leave its cgroups.
func (g *process) awaitGoodbye() {
	if len(g.limits.Tasks) == 0 {
		return
	}
	_ = unix.Shutdown(g.child.Socket, unix.SHUT_WR)
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(g.child.Socket), Events: unix.POLLRDHUP}}, 100); n > 0 {
			return
		}
	}
}
