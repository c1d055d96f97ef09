package backend

import (
	"net"

	"cordon/internal/wire"
)

// Relay is the carrier of a guest that no descriptor can reach. A message whose
// files have twins that are no files comes without them, and Arrived has those.
type Relay interface {
	wire.Carrier[wire.Message]
	// Arrived takes what came with the message that was received last.
	Arrived() Arrived
	// Aside answers a request that would have a stream of its own.
	Aside(request wire.Message) (wire.Message, error)
}

// Arrived stands in for the files of a message.
type Arrived struct {
	Sockets *Sockets // of Ready
	Conn    net.Conn // of Connection or Dialed
	SHA256  string   // of Found's executable, in hex
}

// Close closes what there is.
func (a Arrived) Close() {
	if a.Sockets != nil {
		a.Sockets.Close()
	}
	if a.Conn != nil {
		_ = a.Conn.Close()
	}
}

// relay is nil for a guest that passes descriptors.
func (s *Session) relay() Relay {
	r, _ := s.Conn().Carrier().(Relay)
	return r
}

// arrived is for the goroutine that receives. What it does not take of one
// message is closed when it receives the next.
func (s *Session) arrived() Arrived {
	if r := s.relay(); r != nil {
		return r.Arrived()
	}
	return Arrived{}
}
