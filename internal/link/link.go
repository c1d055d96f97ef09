// Package link is one reliable stream of bytes over successive connections.
//
// Each side keeps what it wrote until the other has read it, and sends it again
// on the next connection. The near side dials; the far side is handed what
// arrives. Either gives up when it has heard nothing for a lease. A link does not
// authenticate: whoever attaches a connection must know whose it is.
package link

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

// window bounds the bytes that one side has written and the other has not read.
const window = 2 << 20

// The bounds of a lease, and the one that zero stands for.
const (
	MinLease     = 100 * time.Millisecond
	DefaultLease = 2 * time.Minute
	MaxLease     = 24 * time.Hour
)

// linger is how long Close waits to hear that the rest has arrived.
const linger = 2 * time.Second

var (
	// ErrLease is in the error of a link that was silent for its whole lease.
	ErrLease = errors.New("the link's lease ran out")
	// ErrProtocol is in the error of a link whose other side broke the rules.
	ErrProtocol = errors.New("the other side broke the link's protocol")
)

// Link is one side. Its methods are for any goroutine.
type Link struct {
	id   identity
	done chan struct{}

	writing sync.Mutex // keeps the bytes of one Write together

	mu      sync.Mutex
	changed sync.Cond
	lease   time.Duration
	clock   *time.Timer
	heard   time.Time
	peer    identity // zero until it has said hello
	current *connection
	trouble error // why the last connection ended, or could not be made

	out      bytes.Buffer // written, from acked on
	acked    uint64
	in       bytes.Buffer // arrived, from consumed on
	consumed uint64

	closed, peerClosed bool
	err                error
}

// New returns the far side of a link, which waits for Attach. The shorter of the
// two sides' leases holds for both.
func New(lease time.Duration) *Link {
	if lease == 0 {
		lease = DefaultLease
	}
	l := &Link{done: make(chan struct{}), lease: min(max(lease, MinLease), MaxLease), heard: time.Now()}
	l.changed.L = &l.mu
	_, _ = rand.Read(l.id[:])
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clock = time.AfterFunc(l.beat(), l.tick)
	return l
}

// Lease is how long a break may last.
func (l *Link) Lease() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lease
}

// LeaseOf returns the lease of the link that carries something, or zero if none
// does. Whoever waits for an answer over it must allow that much more time.
func LeaseOf(carried any) time.Duration {
	if l, ok := carried.(interface{ Lease() time.Duration }); ok {
		return l.Lease()
	}
	return 0
}

// beat is the time between two signs of life.
func (l *Link) beat() time.Duration { return min(l.lease/8, 5*time.Second) }

// silence is how long a connection may say nothing before it counts as broken.
func (l *Link) silence() time.Duration { return 3 * l.beat() }

func (l *Link) tick() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return
	}
	quiet := time.Since(l.heard)
	if quiet >= l.lease {
		err := fmt.Errorf("%w: nothing was heard for %s", ErrLease, l.lease)
		if l.trouble != nil {
			err = fmt.Errorf("%w (%v)", err, l.trouble) //nolint:errorlint // an io.EOF in it must not pass for the stream's end
		}
		l.end(err)
		return
	}
	if c := l.current; c != nil && quiet >= l.silence() {
		l.drop(c, errors.New("the connection fell silent"))
	} else if c != nil {
		c.ackDue = true
		l.changed.Broadcast()
	}
	for _, b := range []*bytes.Buffer{&l.in, &l.out} {
		if b.Len() == 0 {
			*b = bytes.Buffer{} // an idle link holds no memory
		}
	}
	l.clock.Reset(min(l.beat(), l.lease-quiet))
}

// Read returns io.EOF only after all that the other side wrote before its Close.
func (l *Link) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.in.Len() == 0 && !l.closed && !l.peerClosed && l.err == nil {
		l.changed.Wait()
	}
	switch {
	case l.closed:
		return 0, io.ErrClosedPipe
	case l.in.Len() > 0:
		n, _ := l.in.Read(p)
		l.consumed += uint64(n)
		if c := l.current; c != nil && l.consumed-c.told >= window/8 {
			c.ackDue = true
			l.changed.Broadcast()
		}
		return n, nil
	case l.peerClosed:
		return 0, io.EOF
	}
	return 0, l.err
}

// Write waits while the other side has a window's worth unread.
func (l *Link) Write(p []byte) (n int, err error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	for n < len(p) {
		switch room := window - l.out.Len(); {
		case l.closed || l.peerClosed:
			return n, io.ErrClosedPipe
		case l.err != nil:
			return n, l.err
		case room == 0:
			l.changed.Wait()
		default:
			wrote, _ := l.out.Write(p[n:min(len(p), n+room)])
			n += wrote
			l.changed.Broadcast()
		}
	}
	return n, nil
}

// Close ends both directions. What was written is still delivered, for as long as
// the lease allows; Close waits 2 s for that, and Done to the end.
func (l *Link) Close() error {
	l.mu.Lock()
	again := l.closed
	l.closed = true
	l.changed.Broadcast()
	l.mu.Unlock()
	if !again {
		select {
		case <-l.done:
		case <-time.After(linger):
		}
	}
	return nil
}

// Abort ends the link now, with err as its cause. The other side is not told.
func (l *Link) Abort(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end(err)
}

// Done is closed when the link needs no more connections.
func (l *Link) Done() <-chan struct{} { return l.done }

// Err says why the link failed. It is nil for one that lasts, or that a Close ended.
func (l *Link) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == io.ErrClosedPipe { //nolint:errorlint // the very value that end was given
		return nil
	}
	return l.err
}

func (l *Link) end(err error) {
	if l.err != nil {
		return
	}
	l.err, l.out = err, bytes.Buffer{}
	l.clock.Stop()
	if l.current != nil {
		l.drop(l.current, err)
	}
	close(l.done)
	l.changed.Broadcast()
}

func (l *Link) written() uint64 { return l.acked + uint64(l.out.Len()) }
func (l *Link) arrived() uint64 { return l.consumed + uint64(l.in.Len()) }
