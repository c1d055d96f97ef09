package backend

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"cordon/internal/wire"
)

// Outside is where the connections that a box makes by address are led.
type Outside interface {
	Permits(to netip.AddrPort) bool
	ServeConn(conn net.Conn, to netip.AddrPort)
}

// maxKnocks bounds the connect calls that wait for an answer.
const maxKnocks = 1 << 14

// network handles a message that may come at any time, and reports whether m
// was one.
func (s *Session) network(m wire.Message, files []*os.File) (bool, error) {
	switch {
	case m.Knock != nil && len(files) == 0:
		to, err := netip.ParseAddrPort(m.Knock.Address)
		if err != nil || s.knocks.Add(1) > maxKnocks {
			return true, errors.New("the guest asks for more connections than a box can make")
		}
		// Not in line: the guest may be waiting for us to read before it does.
		go func() {
			defer s.knocks.Add(-1)
			_ = s.Conn().Send(wire.Message{Admit: &wire.Admit{ID: m.Knock.ID, Allowed: s.Outside != nil && s.Outside.Permits(to)}})
		}()
	case m.Connection != nil && len(files) <= 1:
		to, err := netip.ParseAddrPort(m.Connection.Address)
		if conn := s.asConn(files); conn != nil && s.doors[m.Connection.Address] != nil {
			s.doors[m.Connection.Address].take(conn)
		} else if conn != nil && err == nil && s.Outside != nil {
			go s.Outside.ServeConn(conn, to)
		} else if conn != nil {
			_ = conn.Close()
		}
	case m.Dialed != nil && len(files) <= 1:
		conn := s.asConn(files)
		waiting, _ := s.dialing.LoadAndDelete(m.Dialed.ID)
		if answer, ok := waiting.(chan net.Conn); ok {
			answer <- conn
		} else if conn != nil {
			_ = conn.Close()
		}
	default:
		return false, nil
	}
	return true, nil
}

// asConn takes over the socket that came with a message, or returns nil.
func (s *Session) asConn(files []*os.File) net.Conn {
	defer wire.CloseAll(files)
	if len(files) == 0 {
		return s.arrived().Conn
	}
	conn, err := net.FileConn(files[0])
	if err != nil {
		return nil
	}
	return conn
}

// Dial connects to a port on the box's loopback. The answer arrives only while
// something waits on the session.
func (s *Session) Dial(ctx context.Context, port int) (net.Conn, error) {
	id, answer := s.dials.Add(1), make(chan net.Conn, 1)
	s.dialing.Store(id, answer)
	defer s.dialing.Delete(id)
	if err := s.Conn().Send(wire.Message{Dial: &wire.Dial{ID: id, Port: port}}); err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case conn := <-answer:
		if conn == nil {
			return nil, fmt.Errorf("nothing in the box listens on port %d", port)
		}
		return conn, nil
	}
}

// Sockets are what the supervisor serves on inside a box.
type Sockets struct {
	Resolver  net.PacketConn // nil if the Setup has none
	Listeners []net.Listener // as in wire.Setup.Listen
	// Names takes the place of Resolver in a box that has no UDP.
	Names net.Listener
}

func adopt(files []*os.File, resolver bool) (s Sockets, err error) {
	if resolver && len(files) > 0 {
		if s.Resolver, err = net.FilePacketConn(files[0]); err != nil {
			return s, err
		}
		files = files[1:]
	}
	for _, f := range files {
		l, err := net.FileListener(f)
		if err != nil {
			s.Close()
			return s, err
		}
		s.Listeners = append(s.Listeners, l)
	}
	return s, nil
}

// Close closes them all.
func (s Sockets) Close() {
	if s.Resolver != nil {
		_ = s.Resolver.Close()
	}
	if s.Names != nil {
		_ = s.Names.Close()
	}
	for _, l := range s.Listeners {
		_ = l.Close()
	}
}
