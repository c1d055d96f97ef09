package mux

import (
	"context"
	"io"
	"time"
)

// flushing is a channel's part in Flush, for both ends.
type flushing struct {
	asked, answered uint32
	// mark is how many bytes had arrived before the latest answer, and passed how
	// many PassOn has written.
	mark, passed int64
	since        time.Time // when the write that PassOn is in began

	wanted uint32 // by the other end
	wake   func()
}

// PassOn copies the channel to w until either ends.
func (c *Channel) PassOn(w io.Writer) error {
	buf := make([]byte, maxData)
	for {
		n, err := c.Read(buf)
		if err != nil {
			return err
		}
		_ = c.change(func() { c.flush.since = time.Now() })
		if _, err := w.Write(buf[:n]); err != nil {
			return err
		}
		_ = c.change(func() { c.flush.since, c.flush.passed = time.Time{}, c.flush.passed+int64(n) })
	}
}

// Stalled says for how long PassOn has been waiting for its writer.
func (c *Channel) Stalled() (d time.Duration) {
	_ = c.change(func() {
		if !c.flush.since.IsZero() {
			d = time.Since(c.flush.since)
		}
	})
	return d
}

// Flush asks the other end to send all that it has at hand, and returns when
// PassOn has written that. If the other end has written its last, it returns when
// this end has called Close or CloseRead, so that the EOF too has been passed on.
func (c *Channel) Flush(ctx context.Context) {
	defer context.AfterFunc(ctx, c.wake)()
	l, f := c.link, &c.flush
	l.mu.Lock()
	defer l.mu.Unlock()
	f.asked++
	mine := f.asked
	if !c.stopped && !c.theyEnded {
		l.send(frameFlush, c.id, mine)
	}
	for !c.stopped && ctx.Err() == nil && (c.theyEnded || f.answered < mine || f.passed < f.mark) {
		c.changed.Wait()
	}
}

// OnFlush has wake called whenever the other end calls Flush, and once now. It
// must not wait or use the link.
func (c *Channel) OnFlush(wake func()) {
	_ = c.change(func() { c.flush.wake = wake })
	wake()
}

// Flushing answers the calls of Flush so far, once send has written all that is
// at hand.
func (c *Channel) Flushing(send func() error) error {
	var wanted uint32
	_ = c.change(func() { wanted = c.flush.wanted })
	if wanted == 0 {
		return nil
	}
	if err := send(); err != nil {
		return err
	}
	return c.change(func() { c.link.send(frameFlushed, c.id, wanted) })
}
