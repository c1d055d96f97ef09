package backend

import (
	"net"
	"sync"

	"cordon/internal/wire"
)

// door stands in for a listener in a box that has no network of its own, where
// any process of the host could reach a real one. The guest hands over each
// connection instead.
type door struct {
	address string
	arrived chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

// doorQueue bounds the connections that wait to be accepted.
const doorQueue = 4096

func (d *door) take(conn net.Conn) {
	if !offer(d.arrived, conn) {
		_ = conn.Close()
	}
	select {
	case <-d.closed:
		_ = d.Close()
	default:
	}
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case conn := <-d.arrived:
		return conn, nil
	case <-d.closed:
		return nil, net.ErrClosed
	}
}

func (d *door) Close() error {
	d.closing.Do(func() { close(d.closed) })
	for {
		select {
		case conn := <-d.arrived:
			_ = conn.Close()
		default:
			return nil
		}
	}
}

func (d *door) Addr() net.Addr  { return d }
func (d *door) Network() string { return "box" }
func (d *door) String() string  { return d.address }

// openDoors comes before the session listens.
func (s *Session) openDoors(setup *wire.Setup) (sockets Sockets) {
	s.doors = map[string]*door{}
	open := func(address string) *door {
		s.doors[address] = &door{address: address, arrived: make(chan net.Conn, doorQueue), closed: make(chan struct{})}
		return s.doors[address]
	}
	for _, address := range setup.Listen {
		sockets.Listeners = append(sockets.Listeners, open(address))
	}
	if setup.Resolver != "" {
		sockets.Names = open(setup.Resolver)
	}
	return sockets
}
