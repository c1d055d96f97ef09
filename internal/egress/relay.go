package egress

import (
	"context"
	"errors"
	"io"
	"net"
)

// relay carries bytes both ways until both directions have ended, and closes
// both connections. The end of one direction is passed on as a half-close; an
// error ends both. Nothing leaves the box until vet, if set, has returned nil.
// The other direction does not wait for that, since a server may speak first.
func (g *Gateway) relay(box *boxConn, remote net.Conn, vet func() error) {
	end := func() {
		_ = box.Close()
		_ = remote.Close()
	}
	defer end()
	defer context.AfterFunc(g.ctx, end)()
	defer context.AfterFunc(box.cut, end)()
	unpace(remote)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if carry(box.Conn, remote) != nil {
			end()
		}
	}()
	if vet != nil && vet() != nil || box.flushTo(remote) != nil || carry(remote, box.Conn) != nil {
		end()
	}
	<-done
}

func carry(dst, src net.Conn) error {
	if err := pump(dst, src); err != nil {
		return err
	}
	return closeWrite(dst)
}

// flushTo sends on the bytes that were peeked at.
func (c *boxConn) flushTo(remote net.Conn) (err error) {
	if len(c.head) > 0 {
		_, err = remote.Write(c.head)
	}
	c.head = nil
	return err
}

func closeWrite(c io.Writer) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
