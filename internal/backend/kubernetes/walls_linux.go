package kubernetes

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/backend/landlock"
	"cordon/internal/backend/native/clone"
	"cordon/internal/cgroup"
	"cordon/internal/fault"
	"cordon/internal/mountinfo"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// walls is the landlock backend in a pod, which has one guest in its life.
//
// It uses Landlock although the pod's files are walled. The steward, its store and
// each relay have the box's user and an open network, and a box that could write to
// their files or memory would have that network too.
type walls struct {
	landlock.Backend
	self string

	mu      sync.Mutex // also keeps stop from meeting a Kill or a Close
	guest   backend.Guest
	stopped atomic.Bool
}

const nodeHint = "the node needs Linux 5.19 or later with Landlock, and a runtime that passes on Landlock and seccomp's notifications, as runc and crun do\n" +
	"and gVisor does not; choose another with kubernetes.runtime_class"

// Start implements backend.Backend.
func (w *walls) Start(p *policy.Policy) (backend.Guest, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped.Load() {
		return nil, errors.New(toldToStop)
	} else if w.guest != nil {
		return nil, errors.New("the pod has had its box")
	}
	if err := w.prove(p); err != nil {
		return nil, fault.New("cordon cannot close the network in this pod, so nothing was run: %w", err).Hint("%s", nodeHint)
	}
	g, err := w.Backend.Start(p)
	if err != nil {
		return nil, err
	}
	mounts, _ := mountinfo.Read() // with none, no kill is counted
	own := cgroup.Of(clone.ReadProc("self/cgroup"), mounts)
	w.guest = g
	seen := &walled{Guest: g, walls: w, cgroup: own, killed: own.MemoryKills()}
	seen.conn = wire.NewCarried(seen)
	return seen, nil
}

// stop ends the box for good.
func (w *walls) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped.Store(true); w.guest != nil {
		w.kill()
	}
}

// kill also ends the orphans of a guest that died before them, which are the
// steward's by now. That takes the relays along, and the supervisor starts another.
func (w *walls) kill() {
	w.guest.Kill()
	if _, err := unix.Wait4(-1, nil, unix.WNOHANG, nil); err != nil {
		return
	}
	for err := error(nil); err == nil || errors.Is(err, unix.EINTR); {
		_ = unix.Kill(-1, unix.SIGKILL)
		_, err = unix.Wait4(-1, nil, 0, nil)
	}
}

// walled is the guest, as the steward sees it.
type walled struct {
	backend.Guest
	walls  *walls
	cgroup *cgroup.Group
	killed int // before it started
	conn   *wire.Conn
}

func (g *walled) Conn() *wire.Conn { return g.conn }

// Send implements wire.Carrier.
func (g *walled) Send(m wire.Message, files []*os.File) error {
	return g.Guest.Conn().Send(m, files...)
}

// Receive ends when the pod is told to stop. The guest would report that as each
// command's own death by SIGKILL, and nobody would ask the cluster why.
func (g *walled) Receive() (wire.Message, []*os.File, error) {
	m, files, err := g.Guest.Conn().Receive()
	if g.walls.stopped.Load() {
		wire.CloseAll(files)
		return wire.Message{}, nil, io.EOF
	}
	return m, files, err
}

// Prepare opens what the landlock backend closes because a host shares it.
func (g *walled) Prepare(s *wire.Setup) []*os.File {
	s.Mounts = slices.Clone(s.Mounts)
	for _, dir := range []string{"/tmp", "/dev/shm"} {
		if unix.Access(dir, unix.W_OK) == nil {
			s.Mounts = append(s.Mounts, wire.Mount{Kind: wire.Bind, Source: dir, Target: dir, Writable: true})
		}
	}
	return g.Guest.Prepare(s)
}

func (g *walled) Measure(ready *wire.Ready) (backend.Layers, error) {
	layers, err := g.Guest.Measure(ready)
	if err == nil {
		layers[networkLayer] = backend.Enforced
	}
	return layers, err
}

func (g *walled) MemoryKills() int { return g.cgroup.MemoryKills() - g.killed }

func (g *walled) Pause() (resume func(), processes int, err error) {
	g.walls.mu.Lock()
	defer g.walls.mu.Unlock()
	return g.Guest.Pause()
}

func (g *walled) Kill() {
	g.walls.mu.Lock()
	defer g.walls.mu.Unlock()
	g.walls.kill()
}

func (g *walled) Close() error {
	g.walls.mu.Lock()
	defer g.walls.mu.Unlock()
	err := g.Guest.Close()
	if g.walls.stopped.Load() {
		return errors.New(toldToStop)
	}
	return err
}
