// Package farterm drives a terminal whose master is out of reach, as in a virtual
// machine. A socket stands in for the master. What is read from it is the
// terminal's output, and what is written to it is records: a byte for the kind,
// one for the length, and that many bytes.
//
// A record is so short that a socket takes all of it or none, so a write that
// meets its deadline leaves the stream whole.
package farterm

import (
	"encoding/binary"
	"io"
	"math"
	"slices"
)

const (
	recordKeys  = iota + 1
	recordSize  // rows, columns, width and height, in 2 bytes each
	recordModes // a byte for each flag, then for each special key
)

// Terminal writes the records.
type Terminal struct{ Socket io.Writer }

func (t Terminal) record(kind byte, body []byte) error {
	_, err := t.Socket.Write(append([]byte{kind, byte(len(body))}, body...))
	return err
}

// Write types keys.
func (t Terminal) Write(keys []byte) (n int, err error) {
	for some := range slices.Chunk(keys, math.MaxUint8) {
		if err := t.record(recordKeys, some); err != nil {
			return n, err
		}
		n += len(some)
	}
	return n, nil
}

// Resize sets the size, in characters and in pixels.
func (t Terminal) Resize(rows, columns, width, height uint16) error {
	body, _ := binary.Append(nil, binary.LittleEndian, [4]uint16{rows, columns, width, height})
	return t.record(recordSize, body)
}
