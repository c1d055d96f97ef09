package egress

import (
	"encoding/binary"
	"io"
	"net"
)

// ServeDNSStream is ServeDNS over TCP, for a box that has no UDP.
func (g *Gateway) ServeDNSStream(l net.Listener) error {
	return g.serve(l, func() error {
		for {
			c, err := l.Accept()
			if err != nil {
				return err
			}
			if near := g.take(c); near != nil {
				go g.answerStream(near)
			}
		}
	})
}

// answerStream hangs up at the first message that is too long or is no query.
// Each has its length before it (RFC 1035, 4.2.2).
func (g *Gateway) answerStream(c net.Conn) {
	defer c.Close()
	query := make([]byte, maxDatagram)
	for {
		var size uint16
		if binary.Read(c, binary.BigEndian, &size) != nil || size > maxDatagram {
			return
		}
		if _, err := io.ReadFull(c, query[:size]); err != nil {
			return
		}
		reply := g.answer(query[:size])
		if reply == nil {
			return
		}
		if _, err := c.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...)); err != nil {
			return
		}
	}
}
