package tunnel

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"cordon/internal/backend"
	"cordon/internal/backend/tunnel/mux"
	"cordon/internal/wire"
)

// carrier is the near side's backend.Relay.
type carrier struct {
	guest    *Guest
	link     *mux.Link
	messages talk[envelope, envelope]
	outputs  outputs
	built    atomic.Pointer[envelope] // the answer to Setup

	inbox  chan parcel
	held   sync.WaitGroup // messages that wait for output
	closed chan struct{}
	last   backend.Arrived

	mu    sync.Mutex
	asked map[question]*request
}

// parcel is a message with the twins of its files.
type parcel struct {
	wire.Message
	backend.Arrived
	files []*os.File
}

// question tells apart the requests that await an answer. Setup's is the zero.
type question struct{ run, watch int64 }

type request struct {
	wire.Message
	answered func()
}

func newCarrier(g *Guest) *carrier {
	c := &carrier{
		guest: g, link: g.link, messages: newTalk[envelope, envelope](g.link.Fixed(messageChannel)),
		outputs: outputs{patience: g.patience, runs: map[int64]*runOutputs{}},
		inbox:   make(chan parcel), closed: make(chan struct{}), asked: map[question]*request{},
	}
	go c.listen()
	return c
}

func (c *carrier) close() {
	c.outputs.hurryAll()
	close(c.closed)
}

// Send implements wire.Carrier.
func (c *carrier) Send(m wire.Message, files []*os.File) (err error) {
	e := envelope{Message: m}
	switch {
	case m.Spawn != nil:
		if e.Channels, err = c.openPipes(m.Run, m.Spawn, files); errors.Is(err, mux.ErrEnded) {
			return backend.ErrGuestGone
		} else if err != nil {
			return err
		}
	case len(files) > 0:
		return errors.New("an open file cannot be sent to this backend's box")
	case m.Clear != nil:
		c.outputs.hurry(m.Clear.Run)
	case m.Signal != nil && ends(syscall.Signal(m.Signal.Number)):
		c.outputs.hurry(m.Run)
	}
	q := c.await(m)
	if m.Signal != nil {
		defer c.guest.within(c.guest.patience.answer)() // a time-out waits for this
		// A supervisor that is about to be suspended stops its box with a signal,
		// which must have left by then.
		defer c.link.Drain()
	}
	if err = c.messages.send(e); err != nil && q != nil {
		c.answered(*q)
	}
	return err
}

func ends(sig syscall.Signal) bool {
	return sig == syscall.SIGINT || sig == syscall.SIGTERM || sig == syscall.SIGHUP || sig == syscall.SIGQUIT || sig == syscall.SIGKILL
}

// await notes a request that must be answered.
func (c *carrier) await(m wire.Message) *question {
	q, limit := question{run: m.Run}, c.guest.patience.work
	switch {
	case m.Watch != nil:
		q.watch = m.Watch.ID
	case m.Clear != nil:
		limit += time.Duration(m.Clear.GraceMS) * time.Millisecond
	case m.Setup == nil && m.Find == nil && m.OpenTerminal == nil && m.Spawn == nil:
		return nil
	}
	c.answered(q)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asked[q] = &request{m, c.guest.within(limit)}
	return &q
}

// answered returns the request, or an empty message if there was none.
func (c *carrier) answered(q question) wire.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.asked[q]
	if r == nil {
		return wire.Message{}
	}
	r.answered()
	delete(c.asked, q)
	return r.Message
}

// listen fills the inbox until the far side's guest has gone.
func (c *carrier) listen() {
	defer close(c.inbox)
	for {
		e, err := c.messages.receive()
		if err == nil {
			err = c.take(e)
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				c.link.Fail(err)
			}
			break
		}
	}
	c.outputs.hurryAll()
	c.outputs.flush(0)
	c.held.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.asked {
		r.answered()
	}
}

// take gives a message the twins of its files, and delivers it. Only a request
// lets the far side have a descriptor opened here, or a goroutine wait.
func (c *carrier) take(e envelope) (err error) {
	m, p := e.Message, parcel{Message: e.Message}
	var asked wire.Message
	switch {
	case m.Watching != nil && m.Watching.ID != 0:
		c.answered(question{watch: m.Watching.ID})
	case m.Ready != nil, m.Found != nil, m.Terminal != nil, m.Started != nil, m.Cleared != nil, m.Failed != nil:
		asked = c.answered(question{run: m.Run})
	}
	switch channels := len(e.Channels); {
	case asked.Setup != nil && (m.Ready != nil || channels == 0):
		if c.built.Store(&e); m.Ready != nil && (!m.Ready.Doorless || channels > 0) {
			p.Sockets, err = c.openSockets(asked.Setup, e.Channels)
		}
	case asked.OpenTerminal != nil && m.Terminal != nil && channels == 1:
		p.files, err = c.openTerminal(m.Run, e.Channels[0])
	case (m.Connection != nil || m.Dialed != nil) && channels == 1:
		p.Conn, err = c.link.Claim(e.Channels[0])
	case channels > 0:
		err = errOutOfTurn
	case m.Found != nil && len(e.SHA256) == 2*sha256.Size && spelled(e.SHA256, "0123456789abcdef"):
		p.SHA256 = e.SHA256
	case asked.Clear != nil:
		c.held.Go(func() {
			c.outputs.flush(asked.Clear.Run)
			c.deliver(p)
		})
		return nil
	case m.Stopped != nil, m.Exited != nil:
		if c.outputs.after(m.Run, &c.held, m.Exited != nil, func() { c.deliver(p) }) {
			return nil
		}
	}
	if err == nil {
		c.deliver(p)
	}
	return err
}

func (c *carrier) deliver(p parcel) {
	select {
	case c.inbox <- p:
	case <-c.closed:
		wire.CloseAll(p.files)
		p.Close()
	}
}

// Receive implements wire.Carrier.
func (c *carrier) Receive() (wire.Message, []*os.File, error) {
	c.last.Close()
	p, open := <-c.inbox
	if c.last = p.Arrived; !open {
		return wire.Message{}, nil, c.guest.cause()
	}
	return p.Message, p.files, nil
}

// Arrived implements backend.Relay.
func (c *carrier) Arrived() (a backend.Arrived) {
	a, c.last = c.last, a
	return a
}

// Aside implements backend.Relay.
func (c *carrier) Aside(request wire.Message) (wire.Message, error) {
	if request.Restore == nil {
		return wire.Message{}, errors.New("this backend cannot refresh a live box's view: a handle on its directories cannot leave it")
	}
	r, err := c.guest.call(call{Verb: callRestore, Mounts: request.Restore.Mounts}, c.guest.patience.work)
	return wire.Message{Restored: r.Restored}, err
}
