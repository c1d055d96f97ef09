package link

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"
)

// A frame is its kind and a number of eight bytes.
const (
	dataFrame  = 'd' // that many bytes follow
	ackFrame   = 'a' // that many have been read in all; also the sign of life
	closeFrame = 'c' // the stream ends after that many
	byeFrame   = 'b' // the answer to it

	headerSize = 9
	maxData    = 32 << 10
)

// connection is one of a link's streams. The link's lock covers it.
type connection struct {
	stream     io.ReadWriteCloser
	sent, told uint64 // the next byte to send, and the last count acknowledged
	ackDue     bool
	saidClose  bool
	gone       chan struct{}
	cause      error
}

// use carries the link on c until that ends.
func (l *Link) use(c *connection) error {
	for _, half := range []func(*connection) error{l.send, l.receive} {
		go func() {
			err := half(c)
			l.mu.Lock()
			defer l.mu.Unlock()
			if errors.Is(err, ErrProtocol) {
				l.end(err)
			}
			l.drop(c, err)
		}()
	}
	<-c.gone
	return c.cause
}

func (l *Link) drop(c *connection, cause error) {
	if l.current != c {
		return
	}
	l.current, l.trouble, c.cause = nil, cause, cause
	close(c.gone)
	go c.stream.Close() //nolint:errcheck // TLS may wait to say goodbye
	if l.peerClosed {
		l.end(io.ErrClosedPipe)
	}
	l.changed.Broadcast()
}

func (l *Link) send(c *connection) error {
	var frames []byte
	for {
		var last bool
		if frames, last = l.next(c, frames[:0]); len(frames) == 0 {
			return nil
		}
		if _, err := c.stream.Write(frames); err != nil || last {
			return err
		}
	}
}

// next waits for something to say on c. It returns nothing once c is dropped.
func (l *Link) next(c *connection, b []byte) (frames []byte, last bool) {
	header := func(kind byte, n uint64) { b = binary.BigEndian.AppendUint64(append(b, kind), n) }
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; l.current == c; l.changed.Wait() {
		if l.peerClosed {
			header(byeFrame, 0)
			return b, true
		}
		if c.ackDue {
			c.ackDue, c.told = false, l.consumed
			header(ackFrame, l.consumed)
		}
		if n := min(l.written()-c.sent, maxData); n > 0 {
			header(dataFrame, n)
			b = append(b, l.out.Bytes()[c.sent-l.acked:][:n]...)
			c.sent += n
		} else if l.closed && !c.saidClose {
			c.saidClose = true
			header(closeFrame, c.sent)
		}
		if len(b) > 0 {
			break
		}
	}
	return b, false
}

func (l *Link) receive(c *connection) error {
	r := bufio.NewReaderSize(c.stream, maxData)
	for {
		var header [headerSize]byte
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return err
		}
		kind, n := header[0], binary.BigEndian.Uint64(header[1:])
		if kind != dataFrame {
			if err := l.take(c, kind, n, nil); err != nil {
				return err
			}
			continue
		}
		if n > maxData {
			return fmt.Errorf("%w: a frame of %d bytes", ErrProtocol, n)
		}
		for left := int(n); left > 0; { // piece by piece, so that a slow line is not a silent one
			if _, err := r.Peek(1); err != nil {
				return err
			}
			piece, _ := r.Peek(min(left, r.Buffered()))
			if err := l.take(c, kind, 0, piece); err != nil {
				return err
			}
			_, _ = r.Discard(len(piece))
			left -= len(piece)
		}
	}
}

func (l *Link) take(c *connection, kind byte, n uint64, data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.current != c:
		return io.ErrClosedPipe
	case kind == dataFrame && !l.peerClosed && l.in.Len()+len(data) <= window:
		l.in.Write(data)
	case kind == ackFrame && n >= l.acked && n <= c.sent:
		l.out.Next(int(n - l.acked))
		l.acked = n
	case kind == closeFrame && n == l.arrived():
		l.peerClosed = true
	case kind == byeFrame && c.saidClose:
		l.end(io.ErrClosedPipe)
	default:
		return fmt.Errorf("%w: frame %q is out of place", ErrProtocol, kind)
	}
	l.heard = time.Now()
	l.changed.Broadcast()
	return nil
}
