package link

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"
)

// magic begins each connection. Its last byte is the protocol's version.
const magic = "cordon-link\x01"

// identity tells a side from one that was started in its place.
type identity [8]byte

// hello is the first thing that each side says on a connection, the near side first.
type hello struct {
	Magic [len(magic)]byte
	// From is the speaker, and To is whom it has met before, if anyone.
	From, To identity
	// Arrived counts the bytes that it has had, and so says where to go on.
	Arrived uint64
	Lease   time.Duration
}

var errStranger = errors.New("the other side has started afresh, and knows nothing of this link")

func (l *Link) hello() hello {
	return hello{Magic: [len(magic)]byte([]byte(magic)), From: l.id, To: l.peer, Arrived: l.arrived(), Lease: l.lease}
}

func (h hello) write(w io.Writer) error { return binary.Write(w, binary.BigEndian, h) }

func readHello(r io.Reader) (h hello, err error) {
	err = binary.Read(r, binary.BigEndian, &h)
	return h, err
}

// check says whether the link can go on from h.
func (l *Link) check(h hello) error {
	switch {
	case string(h.Magic[:]) != magic:
		return fmt.Errorf("%w: it began with %q, as another program or another version of cordon would", ErrProtocol, h.Magic[:])
	case h.To != identity{} && h.To != l.id, l.peer != identity{} && h.From != l.peer:
		return errStranger
	case h.From == identity{}, h.Lease < MinLease:
		return fmt.Errorf("%w: its hello lacks a name or a lease", ErrProtocol)
	case h.Arrived < l.acked || h.Arrived > l.written():
		return fmt.Errorf("%w: it wants to go on from byte %d, outside %d to %d", ErrProtocol, h.Arrived, l.acked, l.written())
	}
	return nil
}
