package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"sync"
)

const (
	maxFrame   = 8 << 20 // more than the kernel lets argv and environment be
	maxFiles   = 128
	headerSize = 5
)

// Transport is a byte stream that can carry open files beside its bytes.
type Transport interface {
	io.Reader
	// Send writes all of b, with files attached to its first byte.
	Send(b []byte, files []*os.File) error
	// Received takes the files that came with the bytes read so far.
	Received() []*os.File
}

// Plain is a Transport that carries no files.
type Plain struct{ io.ReadWriter }

// Send implements Transport.
func (p Plain) Send(b []byte, _ []*os.File) error {
	_, err := p.Write(b)
	return err
}

// Received implements Transport.
func (Plain) Received() []*os.File { return nil }

// Channel is one end of a conversation in messages of type M. Any goroutine may
// send, and one at a time may receive.
type Channel[M any] struct {
	transport Transport
	sending   sync.Mutex
	carrier   Carrier[M] // in place of those
}

// Conn is one end of the conversation between a supervisor and a guest.
type Conn = Channel[Message]

// NewChannel exchanges messages over t.
func NewChannel[M any](t Transport) *Channel[M] { return &Channel[M]{transport: t} }

// NewConn speaks the protocol over t.
func NewConn(t Transport) *Conn { return NewChannel[Message](t) }

// Send writes m. The files stay the caller's to close.
func (c *Channel[M]) Send(m M, files ...*os.File) error {
	if c.carrier != nil {
		return c.carrier.Send(m, files)
	}
	parts := encode(make([]byte, headerSize, 1024), reflect.ValueOf(m))
	size := -headerSize
	for _, part := range parts {
		size += len(part)
	}
	if size > maxFrame || len(files) > maxFiles {
		return fmt.Errorf("a message of %d bytes and %d files is over the limit of %d and %d", size, len(files), maxFrame, maxFiles)
	}
	binary.LittleEndian.PutUint32(parts[0], uint32(size))
	parts[0][4] = byte(len(files))
	c.sending.Lock()
	defer c.sending.Unlock()
	for _, part := range parts {
		if len(part) == 0 {
			continue
		}
		if err := c.transport.Send(part, files); err != nil {
			return err
		}
		files = nil
	}
	return nil
}

// Receive reads the next message and its files. It returns io.EOF when the
// other end has closed between messages.
func (c *Channel[M]) Receive() (M, []*os.File, error) {
	if c.carrier != nil {
		return c.carrier.Receive()
	}
	m, want, err := c.readFrame()
	files := c.transport.Received()
	if err == nil && len(files) != want {
		err = errors.New("a message came without its files")
	}
	if err != nil {
		CloseAll(files)
		return *new(M), nil, err
	}
	return m, files, nil
}

func (c *Channel[M]) readFrame() (m M, files int, err error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(c.transport, header[:]); err != nil {
		return m, 0, err
	}
	size := binary.LittleEndian.Uint32(header[:])
	if size > maxFrame {
		return m, 0, errMalformed
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c.transport, body); err != nil {
		return m, 0, errMalformed
	}
	m, err = decodeMessage[M](body)
	return m, int(header[4]), err
}

// CloseAll closes the files of a message.
func CloseAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
