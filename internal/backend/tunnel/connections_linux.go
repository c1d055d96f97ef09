package tunnel

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"cordon/internal/backend"
	"cordon/internal/backend/tunnel/mux"
)

// openSockets relays for the resolver's socket and the listeners.
func (s *steward) openSockets(files []*os.File) (ids []int64, err error) {
	for i, f := range files {
		channel, err := s.link.Open()
		if err != nil {
			return nil, err
		}
		if ids = append(ids, channel.ID()); i == 0 && s.resolves.Load() {
			socket, err := net.FilePacketConn(f)
			if err != nil {
				return nil, err
			}
			go relayDatagrams(channel, socket)
			continue
		}
		l, err := net.FileListener(f)
		if err != nil {
			return nil, err
		}
		go s.accept(channel, l)
	}
	return ids, nil
}

// passSockets is openSockets for the twins that another tunnel has made.
func (s *steward) passSockets(sockets backend.Sockets) (ids []int64, err error) {
	if sockets.Resolver != nil {
		channel, err := s.link.Open()
		if err != nil {
			return nil, err
		}
		ids = append(ids, channel.ID())
		go relayDatagrams(channel, sockets.Resolver)
	}
	for _, l := range sockets.Listeners {
		channel, err := s.link.Open()
		if err != nil {
			return nil, err
		}
		ids = append(ids, channel.ID())
		go s.accept(channel, l)
	}
	return ids, nil
}

func relayDatagrams(channel *mux.Channel, socket net.PacketConn) {
	defer channel.Close()
	defer socket.Close()
	datagrams := newTalk[datagram, datagram](channel)
	go func() {
		buf := make([]byte, 64<<10)
		for {
			n, from, err := socket.ReadFrom(buf)
			if err != nil || datagrams.send(datagram{from.String(), buf[:n]}) != nil {
				return
			}
		}
	}()
	for {
		d, err := datagrams.receive()
		if err != nil {
			return
		}
		if to, err := netip.ParseAddrPort(d.Client); err == nil {
			_, _ = socket.WriteTo(d.Data, net.UDPAddrFromAddrPort(to)) // the client will ask again
		}
	}
}

// accept is the far side of a listener. Past the backlog, connections wait in
// the kernel's queue.
func (s *steward) accept(channel *mux.Channel, l net.Listener) {
	defer channel.Close()
	ahead, closed := make(chan struct{}, backlog), make(chan struct{})
	free := func() {
		select {
		case <-ahead:
		default:
		}
	}
	go func() {
		defer close(closed)
		defer l.Close()
		for one := make([]byte, 1); ; {
			if _, err := channel.Read(one); err != nil {
				return
			}
			free()
		}
	}()
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors
			time.Sleep(10 * time.Millisecond)
			continue
		}
		select {
		case ahead <- struct{}{}:
		case <-closed:
			_ = conn.Close()
			return
		}
		if ids := s.relay(conn); ids != nil {
			_, _ = channel.Write(binary.LittleEndian.AppendUint32(nil, uint32(ids[0])))
		} else {
			free()
		}
	}
}

func (s *steward) openConnection(f *os.File) []int64 {
	conn, err := net.FileConn(f)
	if err != nil {
		return nil
	}
	return s.relay(conn)
}

// relay returns the id of a new channel for conn. If there is none to be had, it
// resets the connection.
func (s *steward) relay(conn net.Conn) []int64 {
	channel, err := s.link.Open()
	if err != nil {
		reset(conn)
		return nil
	}
	go splice(channel, conn)
	return []int64{channel.ID()}
}

func reset(conn net.Conn) {
	if tcp, ok := conn.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

// splice passes on bytes, half-closes and resets, until the near side has closed.
func splice(channel *mux.Channel, conn net.Conn) {
	defer channel.Close()
	defer conn.Close()
	go func() {
		switch ended, err := copyUntil(channel, conn); {
		case !ended:
		case errors.Is(err, io.EOF):
			_ = channel.CloseWrite()
		default:
			reset(channel)
		}
	}()
	go func() {
		// What was written before a Close is delivered, but not to a reader that never comes.
		<-channel.Ended()
		_ = conn.SetWriteDeadline(time.Now().Add(usualPatience().work))
	}()
	switch ended, err := copyUntil(conn, channel); {
	case !ended:
		_ = channel.CloseRead()
	case !errors.Is(err, io.EOF):
		reset(conn)
	default:
		if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}
	<-channel.Ended()
}

// copyUntil returns the error that stopped it, and whether that was the reader's.
func copyUntil(to io.Writer, from io.Reader) (ended bool, err error) {
	buf := make([]byte, 4<<10)
	for {
		n, err := from.Read(buf)
		if err != nil {
			return true, err
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return false, err
		}
		if n == len(buf) && n < 128<<10 { // only a busy connection needs more
			buf = make([]byte, 2*n)
		}
	}
}
