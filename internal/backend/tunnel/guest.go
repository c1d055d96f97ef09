package tunnel

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"cordon/internal/backend"
	"cordon/internal/backend/tunnel/mux"
	"cordon/internal/wire"
)

// Guest is the near side. A backend embeds it, and overrides what it can do or
// measure from outside: Kill and Close can only ask the steward, and cut the link.
type Guest struct {
	link     *mux.Link
	patience patience
	conn     *wire.Conn
	carrier  *carrier

	calls       talk[call, reply]
	ids         atomic.Int64
	waiting     sync.Map // a call's id to the channel that awaits its reply
	deaf        chan struct{}
	memoryKills atomic.Int64
	closing     sync.Once
}

// Dial takes over a stream whose other end is given to Serve, and returns once
// the steward has its guest. It closes the stream if it fails, and it fails if
// the stream is closed under it.
func Dial(stream io.ReadWriteCloser) (*Guest, error) { return DialWith(stream, nil) }

// DialWith is Dial with a hello, of up to a few megabytes, for ServeWith.
func DialWith(stream io.ReadWriteCloser, hello []byte) (*Guest, error) {
	return dial(stream, hello, usualPatience())
}

func dial(stream io.ReadWriteCloser, hello []byte, p patience) (*Guest, error) {
	g := &Guest{link: mux.New(stream, mux.Near, greeting()), patience: p, deaf: make(chan struct{})}
	g.calls = newTalk[call, reply](g.link.Fixed(callChannel))
	go g.hear()
	if _, err := g.call(call{Verb: callStart, Hello: hello}, p.work); err != nil {
		g.cut()
		return nil, err
	}
	g.carrier = newCarrier(g)
	g.conn = wire.NewCarried(g.carrier)
	return g, nil
}

// hear hands each reply to its call.
func (g *Guest) hear() {
	defer close(g.deaf)
	for {
		r, err := g.calls.receive()
		waiting, _ := g.waiting.LoadAndDelete(r.ID)
		answer, asked := waiting.(chan reply)
		if err != nil || !asked {
			g.link.Fail(errOutOfTurn)
			return
		}
		answer <- r
	}
}

var errOutOfTurn = errors.New("the box's steward answered out of turn")

func (g *Guest) call(c call, limit time.Duration) (r reply, err error) {
	defer g.within(limit)()
	answer := make(chan reply, 1)
	c.ID = g.ids.Add(1)
	g.waiting.Store(c.ID, answer)
	defer g.waiting.Delete(c.ID)
	if err := g.calls.send(c); err != nil && !errors.Is(err, syscall.EPIPE) {
		return r, err
	} else if err != nil {
		g.link.Fail(mux.ErrEnded)
	}
	select {
	case r = <-answer:
	case <-g.deaf:
		if len(answer) == 0 {
			return r, g.cause()
		}
		r = <-answer
	}
	return r, r.Trouble.err()
}

// cause says why the link has ended.
func (g *Guest) cause() error {
	if err := g.link.Err(); err != nil && !errors.Is(err, mux.ErrEnded) {
		return err
	}
	return backend.ErrGuestGone
}

// Done is closed when the link has ended.
func (g *Guest) Done() <-chan struct{} { return g.link.Done() }

// Conn implements backend.Guest.
func (g *Guest) Conn() *wire.Conn { return g.conn }

// Prepare adds nothing: the steward calls that of its own guest.
func (g *Guest) Prepare(*wire.Setup) []*os.File { return nil }

// Explain returns what the steward's guest made of the failure.
func (g *Guest) Explain(f *wire.Failed) error {
	if built := g.carrier.built.Load(); built != nil && built.Trouble != nil {
		return built.Trouble.err()
	}
	return farError{printable(f.Cause), f}
}

// The limits on what a steward says of its layers.
const (
	maxLayers    = 32
	maxLayerName = 32
)

// Measure returns the steward's word, with backend.Reported for each layer that
// it calls enforced. A backend adds to the result what it reads back itself.
func (g *Guest) Measure(*wire.Ready) (backend.Layers, error) {
	built := g.carrier.built.Load()
	switch {
	case built == nil || len(built.Layers) > maxLayers:
		return nil, errOutOfTurn
	case built.Trouble != nil:
		return nil, built.Trouble.err()
	}
	layers := backend.Layers{}
	for _, l := range built.Layers {
		if l.State == backend.Enforced {
			l.State = backend.Reported
		}
		known := l.State == backend.Reported || l.State == backend.Unavailable || l.State == backend.Waived
		if !known || !spelled(l.Name, "abcdefghijklmnopqrstuvwxyz0123456789_") || len(l.Name) > maxLayerName {
			return nil, fmt.Errorf("the box's steward reports a layer that cannot be logged: %+.40q is %+.40q", l.Name, l.State)
		}
		layers[l.Name] = l.State
	}
	return layers, nil
}

func spelled(s, letters string) bool { return s != "" && strings.Trim(s, letters) == "" }

// Kill has the steward kill the box. Whatever that says, the conversation ends soon.
func (g *Guest) Kill() {
	g.carrier.outputs.hurryAll()
	g.count(callKill)
	time.AfterFunc(g.patience.answer+g.Lease(), func() { g.link.Fail(mux.ErrEnded) })
}

// MemoryKills is the steward's count, or its last if it can no longer be asked.
func (g *Guest) MemoryKills() int { return g.count(callMemoryKills) }

func (g *Guest) count(v verb) int {
	if r, err := g.call(call{Verb: v}, g.patience.answer); err == nil {
		g.memoryKills.Store(int64(max(r.Count, 0)))
	}
	return int(g.memoryKills.Load())
}

// Pause has the steward pause the box. That it did is its word.
func (g *Guest) Pause() (resume func(), processes int, err error) {
	r, err := g.call(call{Verb: callPause}, g.patience.answer)
	if err != nil {
		return nil, 0, err
	}
	return sync.OnceFunc(func() { _, _ = g.call(call{Verb: callResume, Pause: r.ID}, g.patience.answer) }), max(r.Count, 0), nil
}

// Close has the steward close its guest, and closes the stream. It fails only
// with what the steward reports.
func (g *Guest) Close() (err error) {
	g.closing.Do(func() {
		r, _ := g.call(call{Verb: callClose}, g.patience.answer)
		g.carrier.close()
		g.cut()
		err = r.Trouble.err()
	})
	return err
}

func (g *Guest) cut() {
	g.link.Fail(mux.ErrEnded)
	select {
	case <-g.link.Closed():
	case <-time.After(g.patience.answer):
	}
}
