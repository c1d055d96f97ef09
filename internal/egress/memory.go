package egress

import (
	"encoding/binary"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// crowd counts the requests that are being forwarded, to bound them and the
// memory that they take. One over opened TLS holds about 70 KB, and by default
// Go lets as much again gather as garbage. So while there are many, it is told
// to collect sooner.
type crowd struct {
	mu      sync.Mutex
	size    int
	frugal  bool
	percent int // the collector's setting from before
}

const crowded, frugalPercent = 256, 10

// enter reports whether there was room.
func (c *crowd) enter() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.size == maxRequests {
		return false
	}
	if c.size++; c.size > crowded && !c.frugal {
		c.frugal, c.percent = true, debug.SetGCPercent(frugalPercent)
	}
	return true
}

func (c *crowd) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.size--; c.size < crowded/2 && c.frugal {
		c.frugal = false
		debug.SetGCPercent(c.percent)
	}
}

// bufferPool lends the buffers that response bodies pass through. An open
// stream holds one, so only the first few get one that is large enough to be
// fast.
type bufferPool struct {
	large sync.Pool
	lent  atomic.Int64 // large ones
}

type largeBuffer [64 << 10]byte

func (p *bufferPool) Get() []byte {
	const mostLarge, small = 16, 2 << 10
	if p.lent.Add(1) > mostLarge {
		p.lent.Add(-1)
		return make([]byte, small)
	}
	if b, ok := p.large.Get().(*largeBuffer); ok {
		return b[:]
	}
	return new(largeBuffer)[:]
}

func (p *bufferPool) Put(b []byte) {
	if len(b) == len(largeBuffer{}) {
		p.lent.Add(-1)
		p.large.Put((*largeBuffer)(b))
	}
}

// recordConn ends each Read at the end of a TLS record or of its header.
// crypto/tls reads ahead into a buffer that it never shrinks, and that grows to
// several records whenever a part of one is left in it.
type recordConn struct {
	net.Conn
	header [recordHeader]byte
	got    int // of the next header
	left   int // of the present record's body
}

func (c *recordConn) Read(p []byte) (int, error) {
	if c.left > 0 {
		n, err := c.Conn.Read(p[:min(len(p), c.left)])
		c.left -= n
		return n, err
	}
	n, err := c.Conn.Read(p[:min(len(p), recordHeader-c.got)])
	if c.got += copy(c.header[c.got:], p[:n]); c.got == recordHeader {
		c.got, c.left = 0, int(binary.BigEndian.Uint16(c.header[3:]))
	}
	return n, err
}
