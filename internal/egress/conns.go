package egress

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// connSet holds the box's open connections, to bound them and to end them.
type connSet struct {
	mu     sync.Mutex
	open   map[*boxConn]bool
	closed bool
}

// add returns c as a member of the set, or nil if the set is full or closed.
func (s *connSet) add(c net.Conn) *boxConn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || len(s.open) >= maxConns {
		return nil
	}
	if s.open == nil {
		s.open = make(map[*boxConn]bool)
	}
	bc := &boxConn{Conn: c, set: s}
	bc.cut, bc.cutOff = context.WithCancel(context.Background())
	s.open[bc] = true
	return bc
}

func (s *connSet) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for c := range s.open {
		_ = c.Conn.Close()
	}
}

// boxConn is a connection from the box. Closing it frees its place.
type boxConn struct {
	net.Conn
	set    *connSet
	writes atomic.Int64 // counts the start and the end of each, so it is odd during one
	head   []byte       // has come from the box, and is still to be read
	opened *origin      // set once the connection is opened

	to     atomic.Pointer[route] // where it leads, as far as is known
	cut    context.Context       // ends if the box gives that up
	cutOff context.CancelFunc
}

// peek waits until at least n bytes have come, and returns all that have.
func (c *boxConn) peek(n int) ([]byte, error) {
	for len(c.head) < n {
		c.head = slices.Grow(c.head, 2048)
		got, err := c.Conn.Read(c.head[len(c.head):cap(c.head)])
		if c.head = c.head[:len(c.head)+got]; err != nil {
			return c.head, err
		}
	}
	return c.head, nil
}

// peekWithin is peek(1) with a time limit.
func (c *boxConn) peekWithin(limit time.Duration) ([]byte, error) {
	_ = c.SetReadDeadline(time.Now().Add(limit))
	defer func() { _ = c.SetReadDeadline(time.Time{}) }()
	return c.peek(1)
}

func (c *boxConn) Read(p []byte) (int, error) {
	if len(c.head) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.head)
	if c.head = c.head[n:]; len(c.head) == 0 {
		c.head = nil
	}
	return n, nil
}

func (c *boxConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	defer c.writes.Add(1)
	return c.Conn.Write(p)
}

func (c *boxConn) CloseWrite() error { return closeWrite(c.Conn) }

func (c *boxConn) Close() error {
	c.set.mu.Lock()
	delete(c.set.open, c)
	c.set.mu.Unlock()
	return c.Conn.Close()
}

// take gives c a place, or turns it away and returns nil. Leaving connections
// past the limit in the backlog would make clients hang with no word of why.
func (g *Gateway) take(c net.Conn) *boxConn {
	if box := g.conns.add(c); box != nil {
		unpace(c)
		return box
	}
	reason := fmt.Sprintf("past the limit of %d connections at once", maxConns)
	if g.ctx.Err() == nil && g.note(Decision{Reason: reason}, "") == nil {
		writeFailure(c, http.StatusServiceUnavailable, "cordon's gateway is "+reason+".")
	}
	_ = c.Close()
	return nil
}
