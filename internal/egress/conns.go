package egress

import (
	"bytes"
	"errors"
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

	// While the server waits for a request, lines counts those that have come.
	inHeader atomic.Bool
	lines    atomic.Int64
}

// Read ends a header that has too many lines. net/http bounds only the bytes,
// and a short line costs it twenty times its length in memory.
func (c *boxConn) Read(p []byte) (int, error) {
	if !c.inHeader.Load() {
		return c.Conn.Read(p)
	}
	// The server reads on only if all that came before was header, so the
	// lines of a body cannot be held against it.
	if c.lines.Load() > maxHeaderLines {
		return 0, errors.New("too many header lines")
	}
	n, err := c.Conn.Read(p[:min(len(p), 1024)])
	c.lines.Add(int64(bytes.Count(p[:n], []byte{'\n'})))
	return n, err
}

func (c *boxConn) setState(state http.ConnState) {
	c.inHeader.Store(state == http.StateNew || state == http.StateIdle)
	c.lines.Store(0)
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
