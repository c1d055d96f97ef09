package egress

import (
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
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

// boxListener turns away connections past the limit. Leaving them in the
// backlog would make clients hang with no word of why.
type boxListener struct {
	net.Listener
	g *Gateway
}

func (l *boxListener) Accept() (net.Conn, error) {
	for {
		c, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if bc := l.g.conns.add(c); bc != nil {
			return bc, nil
		}
		reason := fmt.Sprintf("past the limit of %d connections at once", maxConns)
		if l.g.ctx.Err() == nil && l.g.note(Decision{Reason: reason}, "") == nil {
			writeFailure(c, http.StatusServiceUnavailable, "cordon's gateway is "+reason+".")
		}
		_ = c.Close()
	}
}
