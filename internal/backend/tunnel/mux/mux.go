// Package mux carries many streams of bytes over one, between two ends that
// need not trust each other.
//
// Each channel has a window of its own, so one that nobody reads holds up no
// other. One goroutine reads the stream and one writes it, and no call waits on
// the stream itself: a deadline or a Close always takes effect. An end that
// breaks a rule or a limit ends the link.
package mux

import (
	"errors"
	"io"
	"math"
	"sync"
	"time"

	"cordon/internal/fault"
	"cordon/internal/link"
)

const (
	// MaxChannels is how many channels each end may have opened at one time.
	MaxChannels = 4096
	// A window starts at minWindow and doubles, while the channel is read, up to
	// maxWindow. All that they grow by comes out of spareWindow.
	minWindow   = 32 << 10
	maxWindow   = 1 << 20
	spareWindow = 64 << 20
	// Data waits while the queue for the stream is longer than busyQueue, and
	// that of a fixed channel while it is twice as long. Frames without data never
	// wait, so maxQueue is reached only if the other end has stopped reading.
	busyQueue = 256 << 10
	maxQueue  = 4 << 20
)

// ErrFull says that this end has MaxChannels open.
var ErrFull = errors.New("too many streams are open to the box")

// ErrEnded says that the link was closed, by either end.
var ErrEnded = errors.New("the link to the box has ended")

// Side tells the two ends apart. It is the lowest bit of the ids that one opens.
type Side uint32

// The two ends.
const (
	Far Side = iota
	Near
)

// Fixed is how many channels exist from the start, with ids from 0.
const Fixed = 2

// Link is one end.
type Link struct {
	stream io.ReadWriteCloser
	side   Side
	fixed  [Fixed]*Channel
	done   chan struct{}
	closed chan struct{}

	mu       sync.Mutex // guards the channels too
	channels map[uint32]*Channel
	open     [2]int    // by the side that opened them
	next     [2]uint32 // the id that each side opens next
	spare    int
	queue    []byte
	// batches counts the queues that have been taken to be written, and written
	// those that have been.
	batches, written int64
	queued           sync.Cond
	crowded          map[*Channel]bool // those that wait for room in the queue
	err              error
}

// New takes over stream. Both ends must give the same greeting, which is sent
// first, so that another program or version is told apart from a broken link.
func New(stream io.ReadWriteCloser, side Side, greeting string) *Link {
	l := &Link{
		stream: stream, side: side, done: make(chan struct{}), closed: make(chan struct{}),
		channels: map[uint32]*Channel{}, crowded: map[*Channel]bool{},
		next: [2]uint32{Fixed, Fixed + 1}, spare: spareWindow, queue: []byte(greeting),
	}
	l.queued.L = &l.mu
	for id := range uint32(Fixed) {
		l.fixed[id] = l.add(id)
		l.fixed[id].claimed = true
	}
	go func() { l.Fail(fault.Contain(func() error { return l.read(greeting) })) }()
	go func() { l.Fail(l.write()) }()
	return l
}

// Fixed returns one of the channels that need no opening. Their data goes ahead
// of that which other channels wait to send.
func (l *Link) Fixed(id int) *Channel { return l.fixed[id] }

func (l *Link) add(id uint32) *Channel {
	c := &Channel{link: l, id: id, window: minWindow, allowed: minWindow, credit: minWindow, ended: make(chan struct{})}
	c.changed.L = &l.mu
	l.channels[id] = c
	l.open[id&1]++
	return c
}

// Open makes a channel, which the other end gets by passing its ID to Claim.
func (l *Link) Open() (*Channel, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	id := l.next[l.side]
	switch {
	case l.err != nil:
		return nil, l.err
	case l.open[l.side] >= MaxChannels || id > math.MaxUint32-2:
		return nil, ErrFull
	}
	l.next[l.side] += 2
	c := l.add(id)
	c.claimed = true
	l.send(frameOpen, id, 0)
	return c, nil
}

// Claim returns a channel that the other end has opened, once.
func (l *Link) Claim(id int64) (*Channel, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.channels[uint32(id)]
	if c == nil || c.ID() != id || c.claimed {
		return nil, violation("it names a stream that it has not opened")
	}
	c.claimed = true
	return c, nil
}

// Lease is for link.LeaseOf.
func (c *Channel) Lease() time.Duration { return link.LeaseOf(c.link.stream) }

// Done is closed when the link has ended.
func (l *Link) Done() <-chan struct{} { return l.done }

// Closed is closed when the stream's own Close has returned.
func (l *Link) Closed() <-chan struct{} { return l.closed }

// Err says why the link has ended, or is nil.
func (l *Link) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Fail ends the link for a cause, unless it has ended. What has arrived can
// still be read, and what is queued is dropped.
func (l *Link) Fail(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fail(cause)
}

func (l *Link) fail(cause error) {
	if l.err != nil {
		return
	}
	l.err, l.queue = cause, nil
	for _, c := range l.channels {
		c.end()
	}
	l.queued.Broadcast()
	close(l.done)
	go func() {
		_ = l.stream.Close()
		close(l.closed)
	}()
}

// Drain returns when all that is queued now has been written, or the link has ended.
func (l *Link) Drain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for last := l.batches + int64(min(len(l.queue), 1)); l.err == nil && l.written < last; {
		l.queued.Wait()
	}
}

// write sends the queue, and gathers the next meanwhile.
func (l *Link) write() error {
	var batch []byte
	for {
		l.mu.Lock()
		l.written = l.batches
		l.queued.Broadcast()
		for len(l.queue) == 0 && l.err == nil {
			l.queued.Wait()
		}
		batch, l.queue, l.batches = l.queue, batch[:0], l.batches+1
		for c := range l.crowded {
			c.changed.Broadcast()
		}
		clear(l.crowded)
		l.mu.Unlock()
		if len(batch) == 0 {
			return ErrEnded
		}
		if _, err := l.stream.Write(batch); err != nil {
			return l.afterLastWords()
		}
	}
}
