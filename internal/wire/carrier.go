package wire

import "os"

// Carrier takes whole messages to the other end, and finds a way for their files.
type Carrier[M any] interface {
	Send(m M, files []*os.File) error
	Receive() (M, []*os.File, error)
}

// NewCarried speaks the protocol through c.
func NewCarried(c Carrier[Message]) *Conn { return &Conn{carrier: c} }

// Carrier is nil for a Channel over a Transport.
func (c *Channel[M]) Carrier() Carrier[M] { return c.carrier }
