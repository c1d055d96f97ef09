package mux

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// Channel is one stream in each direction. It is a net.Conn that ends as a TCP
// connection does: by halves, as a whole, or with a reset.
type Channel struct {
	link    *Link
	id      uint32
	ended   chan struct{}
	writing sync.Mutex // keeps the frames of one Write together

	changed sync.Cond
	claimed bool
	unread  bytes.Buffer
	// Of the window, the other end may still send allowed, and owed has been read
	// and not yet given back. credit is what this end may send.
	window, allowed, owed, credit int
	received                      int64
	readBy, writeBy               deadline
	flush                         flushing

	finished, stopped, closed, abrupt         bool
	theyEnded, theyStopped, theyClosed, reset bool
}

// ID names the channel to the other end.
func (c *Channel) ID() int64 { return int64(c.id) }

// Ended is closed when either end has closed the channel, or the link has ended.
// There may still be something to read.
func (c *Channel) Ended() <-chan struct{} { return c.ended }

func (c *Channel) end() {
	select {
	case <-c.ended:
	default:
		close(c.ended)
	}
	c.changed.Broadcast()
}

// forget frees the channel's place once both ends have closed it. So the end
// that opened it never counts fewer than the other does.
func (c *Channel) forget() {
	if l := c.link; c.closed && c.theyClosed {
		delete(l.channels, c.id)
		l.open[c.id&1]--
	}
}

func (c *Channel) Read(p []byte) (int, error) {
	l := c.link
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		switch {
		case c.closed:
			return 0, net.ErrClosed
		case c.readBy.passed():
			return 0, os.ErrDeadlineExceeded
		case c.unread.Len() > 0 || len(p) == 0:
			n, _ := c.unread.Read(p)
			c.giveBack(n)
			return n, nil
		case c.reset:
			return 0, syscall.ECONNRESET
		case c.theyEnded || c.stopped:
			return 0, io.EOF
		case l.err != nil:
			return 0, l.err
		}
		c.changed.Wait()
	}
}

// giveBack lets the other end send as much as has been read, and widens the
// window of a reader that keeps up.
func (c *Channel) giveBack(n int) {
	l := c.link
	if c.owed += n; c.owed < c.window/2 || c.theyEnded {
		return
	}
	if c.unread.Len() == 0 {
		more := min(c.window, maxWindow-c.window, l.spare)
		l.spare, c.window, c.owed = l.spare-more, c.window+more, c.owed+more
	}
	l.send(frameCredit, c.id, uint32(c.owed))
	c.allowed, c.owed = c.allowed+c.owed, 0
}

func (c *Channel) Write(p []byte) (n int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	l, busy := c.link, busyQueue
	if c.id < Fixed {
		busy *= 2
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		switch {
		case n == len(p) && n > 0:
			return n, nil
		case c.closed:
			return n, net.ErrClosed
		case c.writeBy.passed():
			return n, os.ErrDeadlineExceeded
		case c.finished || c.theyStopped || l.err != nil:
			return n, syscall.EPIPE
		case len(p) == 0:
			return 0, nil
		case c.credit == 0:
			c.changed.Wait()
		case len(l.queue) > busy:
			l.crowded[c] = true
			c.changed.Wait()
		default:
			size := min(len(p)-n, c.credit, maxData)
			l.send(frameData, c.id, uint32(size), p[n:n+size]...)
			n, c.credit = n+size, c.credit-size
		}
	}
}

// change runs f with the lock held, and wakes whatever waits on the channel.
func (c *Channel) change(f func()) error {
	c.link.mu.Lock()
	defer c.link.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	f()
	c.changed.Broadcast()
	return nil
}

// CloseWrite has the other end read EOF after what has been written.
func (c *Channel) CloseWrite() error {
	return c.change(func() {
		c.finished = true
		c.link.send(frameEnd, c.id, 0)
	})
}

// CloseRead makes the other end's writes fail.
func (c *Channel) CloseRead() error {
	return c.change(func() {
		c.stopped, c.unread = true, bytes.Buffer{}
		c.link.send(frameStop, c.id, 0)
	})
}

// SetLinger is that of a TCP connection: with 0, Close is a reset.
func (c *Channel) SetLinger(seconds int) error {
	return c.change(func() { c.abrupt = seconds == 0 })
}

// Close never waits. What has been written is still delivered.
func (c *Channel) Close() error {
	return c.change(func() {
		var how uint32
		if c.abrupt {
			how = 1
		}
		c.link.send(frameClose, c.id, how)
		c.link.spare += c.window - minWindow
		c.closed, c.stopped, c.unread = true, true, bytes.Buffer{}
		c.readBy.set(time.Time{}, c)
		c.writeBy.set(time.Time{}, c)
		c.end()
		c.forget()
	})
}

// Addr is the address of either end of any channel.
type Addr struct{}

// Network implements net.Addr.
func (Addr) Network() string { return "tunnel" }
func (Addr) String() string  { return "box" }

// LocalAddr implements net.Conn.
func (*Channel) LocalAddr() net.Addr { return Addr{} }

// RemoteAddr implements net.Conn.
func (*Channel) RemoteAddr() net.Addr { return Addr{} }

// SetDeadline implements net.Conn.
func (c *Channel) SetDeadline(t time.Time) error {
	return c.change(func() { c.readBy.set(t, c); c.writeBy.set(t, c) })
}

// SetReadDeadline implements net.Conn.
func (c *Channel) SetReadDeadline(t time.Time) error { return c.change(func() { c.readBy.set(t, c) }) }

// SetWriteDeadline implements net.Conn.
func (c *Channel) SetWriteDeadline(t time.Time) error {
	return c.change(func() { c.writeBy.set(t, c) })
}

type deadline struct {
	at    time.Time
	timer *time.Timer
}

func (d *deadline) passed() bool { return !d.at.IsZero() && time.Until(d.at) <= 0 }

func (d *deadline) set(at time.Time, c *Channel) {
	if d.timer != nil {
		d.timer.Stop()
	}
	if d.at, d.timer = at, nil; !at.IsZero() {
		d.timer = time.AfterFunc(time.Until(at), c.wake)
	}
}

func (c *Channel) wake() { _ = c.change(func() {}) }
