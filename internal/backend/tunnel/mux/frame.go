package mux

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"time"
)

// A frame is a byte for its kind, then a channel's id and a value, each 4 bytes
// in little-endian order.
const (
	frameOpen    = iota + 1
	frameData    // the value is the length of what follows
	frameCredit  // the value is how many more bytes may be sent
	frameEnd     // the sender writes no more
	frameStop    // the sender reads no more
	frameClose   // both, and for good; a value of 1 makes it a reset
	frameFlush   // see Channel.Flush; the value counts the requests
	frameFlushed // the value is that of the latest frameFlush that is met

	headerSize = 9
	maxData    = 64 << 10
)

func violation(what string) error {
	return fmt.Errorf("the other end of the link to the box broke the protocol: %s", what)
}

// send queues a frame. The lock is held.
func (l *Link) send(kind byte, id, value uint32, data ...byte) {
	if len(l.queue) > maxQueue {
		l.fail(violation("it has stopped reading"))
	}
	if l.err != nil {
		return
	}
	l.queue = binary.LittleEndian.AppendUint32(append(l.queue, kind), id)
	l.queue = append(binary.LittleEndian.AppendUint32(l.queue, value), data...)
	l.queued.Broadcast()
}

// afterLastWords is for a failed write. What the other end said before it went
// may explain why, so the reader gets a moment to reach the end of it.
func (l *Link) afterLastWords() error {
	select {
	case <-l.done:
	case <-time.After(time.Second):
	}
	return ErrEnded
}

// read handles frames until the link ends, and returns why it did.
func (l *Link) read(greeting string) error {
	r := bufio.NewReaderSize(l.stream, 2*maxData)
	for i := range len(greeting) {
		if seen, err := r.Peek(i + 1); err != nil {
			return ErrEnded
		} else if seen[i] != greeting[i] {
			seen, _ = r.Peek(min(r.Buffered(), 200))
			return fmt.Errorf("the other end of the link to the box is not this version of cordon: it began with %+q", seen)
		}
	}
	_, _ = r.Discard(len(greeting))
	var header [headerSize]byte
	for {
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return ErrEnded
		}
		kind, id, value := header[0], binary.LittleEndian.Uint32(header[1:]), binary.LittleEndian.Uint32(header[5:])
		var data []byte
		var err error
		if kind == frameData {
			if value == 0 || value > maxData {
				return violation("a frame has the wrong length")
			}
			if data, err = r.Peek(int(value)); err != nil {
				return ErrEnded
			}
		}
		if err := l.handle(kind, id, value, data); err != nil {
			return err
		}
		_, _ = r.Discard(len(data))
	}
}

func (l *Link) handle(kind byte, id, value uint32, data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	c, theirs := l.channels[id], 1-l.side
	switch {
	case l.err != nil:
		return l.err
	case kind != frameOpen && (c == nil || c.theyClosed):
		return violation("a frame is for a stream that is not open")
	case kind != frameOpen:
		defer c.changed.Broadcast()
		return c.handle(kind, value, data)
	case id != l.next[theirs] || id+2 < id:
		return violation("it opens a stream out of turn")
	case l.open[theirs] >= MaxChannels:
		return violation("it opens too many streams")
	}
	l.next[theirs] += 2
	l.add(id)
	return nil
}

func (c *Channel) handle(kind byte, value uint32, data []byte) error {
	switch kind {
	case frameData:
		if c.allowed -= len(data); c.allowed < 0 || c.theyEnded {
			return violation("it sends more than it may")
		}
		if c.received += int64(len(data)); !c.stopped {
			c.unread.Write(data)
		}
	case frameCredit:
		if int64(c.credit)+int64(value) > maxWindow {
			return violation("it offers too large a window")
		}
		c.credit += int(value)
	case frameEnd:
		c.theyEnded = true
	case frameStop:
		c.theyStopped = true
	case frameClose:
		c.reset = value == 1 && !c.theyEnded
		c.theyEnded, c.theyStopped, c.theyClosed = true, true, true
		c.end()
		c.forget()
	case frameFlush:
		if c.flush.wanted = value; c.flush.wake != nil {
			c.flush.wake()
		}
	case frameFlushed:
		c.flush.answered, c.flush.mark = value, c.received
	default:
		return violation("a frame is of no known kind")
	}
	return nil
}
