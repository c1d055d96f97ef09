package tunnel

import (
	"errors"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"cordon/internal/backend"
	"cordon/internal/backend/tunnel/mux"
	"cordon/internal/fault"
	"cordon/internal/wire"
)

// brittle is a guest that panics where it is told to, and says nothing.
type brittle struct {
	backend.Guest
	backend.Relay
	at             string
	pauses, asides atomic.Int64
	killed         bool
	closed         chan struct{}
}

func (b *brittle) reach(place string) {
	if b.at == place {
		panic("in " + place)
	}
}

func (b *brittle) Conn() *wire.Conn                    { return wire.NewCarried(b) }
func (b *brittle) Prepare(*wire.Setup) []*os.File      { b.reach("Prepare"); return nil }
func (b *brittle) Send(wire.Message, []*os.File) error { return nil }
func (b *brittle) Kill()                               { b.killed = true }
func (b *brittle) Close() error                        { close(b.closed); return nil }

func (b *brittle) Receive() (wire.Message, []*os.File, error) {
	b.reach("Receive")
	<-b.closed
	return wire.Message{}, nil, backend.ErrGuestGone
}

func (b *brittle) Pause() (func(), int, error) {
	b.reach("Pause")
	b.pauses.Add(1)
	return func() {}, 0, nil
}

func (b *brittle) Aside(wire.Message) (wire.Message, error) {
	b.reach("Aside")
	b.asides.Add(1)
	<-b.closed
	return wire.Message{}, backend.ErrGuestGone
}

// served returns a near side that has started g, and drops every reply.
func served(g *brittle) (near *mux.Link, ask func(call), ended chan error) {
	ours, theirs := net.Pipe()
	near, ended, g.closed = mux.New(ours, mux.Near, greeting()), make(chan error, 1), make(chan struct{})
	go func() { ended <- Serve(theirs, g) }()
	calls, id := newTalk[call, reply](near.Fixed(callChannel)), int64(0)
	go func() {
		for err := error(nil); err == nil; {
			_, err = calls.receive()
		}
	}()
	ask = func(c call) {
		id++
		c.ID = id
		_ = calls.send(c)
	}
	ask(call{Verb: callStart})
	return near, ask, ended
}

func TestAPanicEndsOnlyItsOwnBox(t *testing.T) {
	for _, at := range []string{"Prepare", "Receive", "Pause", "Aside"} {
		g := &brittle{at: at}
		near, ask, ended := served(g)
		_ = newTalk[envelope, envelope](near.Fixed(messageChannel)).send(envelope{Message: wire.Message{Setup: &wire.Setup{}}})
		ask(call{Verb: callPause})
		ask(call{Verb: callRestore})
		if err := <-ended; !errors.Is(err, fault.ErrBug) || !strings.Contains(err.Error(), "serve_linux_test.go") || !g.killed {
			t.Errorf("%s: %v, and killed is %t", at, err, g.killed)
		}
		near.Fail(mux.ErrEnded)
	}
}

func TestCallsThatStayOpenAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := new(brittle)
		near, ask, ended := served(g)
		for range 10 * maxOpenCalls {
			ask(call{Verb: callPause})
			ask(call{Verb: callRestore})
		}
		synctest.Wait()
		if g.pauses.Load() != maxOpenCalls || g.asides.Load() != maxOpenCalls {
			t.Errorf("%d pauses and %d restores are held", g.pauses.Load(), g.asides.Load())
		}
		near.Fail(mux.ErrEnded)
		<-ended
	})
}
