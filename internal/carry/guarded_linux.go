package carry

import (
	"errors"
	"os"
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
}

func newGuarded(w *steward, g backend.Guest) *guarded {
	guard := &guarded{Guest: g, steward: w}
	guard.conn = wire.NewCarried(guard)
	return guard
}

func (g *guarded) Conn() *wire.Conn { return g.conn }

// Prepare keeps of the client's Setup only which programs to report.
func (g *guarded) Prepare(s *wire.Setup) (files []*os.File) {
	g.steward.with(func(inner backend.Guest) {
		if own := g.steward.setup; own != nil && g.setup.Load() == nil {
			watch := s.Watch
			*s = *own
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
	case !g.built.Load(), m.Setup != nil, m.Refresh != nil, m.Restore != nil, m.Spawn != nil && (m.Spawn.Exports || m.Spawn.Chroots):
		g.Kill()
		return errForbidden
	}
	return g.Guest.Conn().Send(allowed, files...)
}

// Receive implements wire.Carrier.
func (g *guarded) Receive() (wire.Message, []*os.File, error) { return g.Guest.Conn().Receive() }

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

func (g *guarded) Kill() { g.steward.with(backend.Guest.Kill) }

func (g *guarded) Pause() (resume func(), processes int, err error) {
	err = backend.ErrGuestGone
	g.steward.with(func(inner backend.Guest) { resume, processes, err = inner.Pause() })
	return resume, processes, err
}

// Close kills first, since the next line may read the trees as soon as this one has ended.
func (g *guarded) Close() (err error) {
	g.steward.with(func(inner backend.Guest) {
		inner.Kill()
		g.steward.guest, err = nil, inner.Close()
	})
	return err
}
