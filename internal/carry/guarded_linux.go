package carry

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"cordon/internal/backend"
	"cordon/internal/wire"
)

// guarded is a guest as a client may use it. A guest obeys its supervisor, so no
// message gets through that could name a path of this machine or ask for a privilege.
type guarded struct {
	backend.Guest
	steward *steward
	conn    *wire.Conn
	setup   atomic.Pointer[wire.Setup] // as Prepare has made it
	built   atomic.Bool
	// awake is closed when there is a guest to listen to, or never will be. One in a
	// machine has no stream until its view is known.
	awake chan struct{}
	wake  func()
}

func newGuarded(w *steward, g backend.Guest) *guarded {
	guard := &guarded{Guest: g, steward: w, awake: make(chan struct{})}
	guard.wake = sync.OnceFunc(func() { close(guard.awake) })
	guard.conn = wire.NewCarried(guard)
	return guard
}

func (g *guarded) Conn() *wire.Conn { return g.conn }

// Prepare keeps of the client's Setup only which programs to report.
func (g *guarded) Prepare(s *wire.Setup) (files []*os.File) {
	g.steward.with(func(inner backend.Guest) {
		if g.setup.Load() == nil {
			watch := s.Watch
			*s = *g.steward.setup
			s.Watch = watch
			files = inner.Prepare(s)
			g.setup.Store(s)
		}
	})
	return files
}

var errForbidden = errors.New("a client may not ask that of a guest")

// Send implements wire.Carrier.
func (g *guarded) Send(m wire.Message, files []*os.File) error {
	allowed := wire.Message{
		Run: m.Run, Find: m.Find, OpenTerminal: m.OpenTerminal, Spawn: m.Spawn, Signal: m.Signal, Clear: m.Clear,
		Dial: m.Dial, Admit: m.Admit, Watch: m.Watch, Verdict: m.Verdict,
	}
	switch {
	case m.Setup != nil && m.Setup == g.setup.Load() && !g.built.Swap(true):
		allowed = wire.Message{Setup: m.Setup}
		g.wake()
	case !g.built.Load(), m.Setup != nil, m.Refresh != nil, m.Restore != nil, m.Spawn != nil && (m.Spawn.Exports || m.Spawn.Chroots):
		g.Kill()
		return errForbidden
	}
	return g.Guest.Conn().Send(allowed, files...)
}

// Receive implements wire.Carrier.
func (g *guarded) Receive() (wire.Message, []*os.File, error) {
	if <-g.awake; !g.built.Load() {
		return wire.Message{}, nil, io.EOF
	}
	return g.Guest.Conn().Receive()
}

// Arrived implements backend.Relay.
func (g *guarded) Arrived() backend.Arrived {
	if relay, ok := g.Guest.Conn().Carrier().(backend.Relay); ok {
		return relay.Arrived()
	}
	return backend.Arrived{}
}

// Aside implements backend.Relay. All such requests are about mounts.
func (*guarded) Aside(wire.Message) (wire.Message, error) { return wire.Message{}, errForbidden }

func (g *guarded) Measure(ready *wire.Ready) (layers backend.Layers, err error) {
	err = backend.ErrGuestGone
	g.steward.with(func(inner backend.Guest) {
		if layers, err = inner.Measure(ready); err == nil && g.steward.Attest != nil {
			g.steward.asserted = g.steward.Attest(layers)
		}
	})
	return layers, err
}

func (g *guarded) Kill() {
	g.wake()
	g.steward.with(backend.Guest.Kill)
}

func (g *guarded) MemoryKills() (n int) {
	g.steward.with(func(inner backend.Guest) { n = inner.MemoryKills() })
	return n
}

func (g *guarded) Pause() (resume func(), processes int, err error) {
	err = backend.ErrGuestGone
	g.steward.with(func(inner backend.Guest) { resume, processes, err = inner.Pause() })
	return resume, processes, err
}

// Close kills first, since the next line may read the trees as soon as this one has ended.
func (g *guarded) Close() error {
	g.Kill()
	g.steward.mu.Lock()
	defer g.steward.mu.Unlock()
	g.steward.guest = nil
	return errors.Join(g.steward.stopped, g.Guest.Close())
}
