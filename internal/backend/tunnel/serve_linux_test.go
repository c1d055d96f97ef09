package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"cordon/internal/backend"
	"cordon/internal/backend/tunnel/mux"
	"cordon/internal/fault"
	"cordon/internal/link"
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
		<-ended //nolint:errcheck // only its end matters
	})
}

// obliging is a guest that builds its box and clears it.
type obliging struct {
	brittle
	answers chan wire.Message
}

func (o *obliging) Conn() *wire.Conn                            { return wire.NewCarried(o) }
func (o *obliging) Arrived() backend.Arrived                    { return backend.Arrived{} }
func (o *obliging) Measure(*wire.Ready) (backend.Layers, error) { return backend.Layers{}, nil }

func (o *obliging) Send(m wire.Message, _ []*os.File) error {
	if m.Setup != nil {
		o.answers <- wire.Message{Ready: &wire.Ready{}}
	} else {
		o.answers <- wire.Message{Run: m.Run, Cleared: &wire.Cleared{}}
	}
	return nil
}

func (o *obliging) Receive() (wire.Message, []*os.File, error) {
	select {
	case m := <-o.answers:
		return m, nil, nil
	case <-o.closed:
		return wire.Message{}, nil, backend.ErrGuestGone
	}
}

func TestABreakWithinTheLeaseEndsNoBox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lease = 10 * time.Minute
		inner, far := &obliging{brittle{closed: make(chan struct{})}, make(chan wire.Message)}, link.New(lease)
		go Serve(far, inner) //nolint:errcheck // the near side tells
		var down atomic.Bool
		cables := make(chan net.Conn, 2)
		near := link.Dial(nil, func(context.Context) (io.ReadWriteCloser, error) {
			if down.Load() {
				return nil, io.ErrClosedPipe
			}
			ours, theirs := net.Pipe()
			go far.Attach(theirs) //nolint:errcheck // likewise
			cables <- ours
			return ours, nil
		}, lease)
		g := must(Dial(near))(t)
		session := &backend.Session{Guest: g}
		must(session.SetUp(wire.Setup{}))(t)

		down.Store(true)
		_ = (<-cables).Close()
		time.AfterFunc(lease-time.Minute, func() { down.Store(false) })
		cleared := make(chan error)
		go func() { cleared <- session.Clear(0) }()
		_, _, err := g.Pause()
		err = errors.Join(err, <-cleared)
		if synctest.Wait(); err != nil || inner.killed {
			t.Errorf("%v, and killed is %t", err, inner.killed)
		}
		_ = g.Close()
		time.Sleep(3 * lease)
	})
}
