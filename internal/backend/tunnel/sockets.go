package tunnel

import (
	"encoding/binary"
	"io"
	"net"
	"sync"

	"cordon/internal/backend"
	"cordon/internal/backend/tunnel/mux"
	"cordon/internal/wire"
)

// openSockets makes the twins of the resolver's socket and the listeners. Like
// real ones, they wait to be closed even when their box has gone.
func (c *carrier) openSockets(s *wire.Setup, ids []int64) (*backend.Sockets, error) {
	resolvers := min(len(s.Resolver), 1)
	if len(ids) != resolvers+len(s.Listen) {
		return nil, errOutOfTurn
	}
	channels := make([]*mux.Channel, len(ids))
	for i, id := range ids {
		var err error
		if channels[i], err = c.link.Claim(id); err != nil {
			return nil, err
		}
	}
	sockets := &backend.Sockets{}
	if resolvers > 0 {
		sockets.Resolver = &resolver{Conn: channels[0], datagrams: newTalk[datagram, datagram](channels[0]), closed: make(chan struct{})}
	}
	for i, channel := range channels[resolvers:] {
		l := &listener{channel: channel, at: address(s.Listen[i]), accepted: make(chan net.Conn), closed: make(chan struct{})}
		go l.listen(c.link, c.closed)
		sockets.Listeners = append(sockets.Listeners, l)
	}
	return sockets, nil
}

// address is one in the box.
type address string

func (address) Network() string  { return "tunnel" }
func (a address) String() string { return string(a) }

// listener reads the id of each new connection's channel, in 4 bytes, and writes
// a byte for each that it is done with.
type listener struct {
	channel  *mux.Channel
	at       address
	accepted chan net.Conn
	closed   chan struct{}
	closing  sync.Once
}

func (l *listener) listen(link *mux.Link, boxClosed <-chan struct{}) {
	defer l.channel.Close()
	var id [4]byte
	for {
		if _, err := io.ReadFull(l.channel, id[:]); err != nil {
			return
		}
		conn, err := link.Claim(int64(binary.LittleEndian.Uint32(id[:])))
		if err != nil {
			link.Fail(err)
			return
		}
		select {
		case l.accepted <- conn:
			_, _ = l.channel.Write(id[:1])
		case <-l.closed:
			_ = conn.Close()
		case <-boxClosed:
			return
		}
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.closing.Do(func() {
		close(l.closed)
		_ = l.channel.CloseWrite()
	})
	return nil
}

func (l *listener) Addr() net.Addr { return l.at }

// resolver is a net.PacketConn.
type resolver struct {
	net.Conn
	datagrams talk[datagram, datagram]
	reading   sync.Mutex
	closed    chan struct{}
	closing   sync.Once
}

func (r *resolver) ReadFrom(p []byte) (int, net.Addr, error) {
	r.reading.Lock()
	defer r.reading.Unlock()
	d, err := r.datagrams.receive()
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // it is not wrapped
		return 0, nil, err
	} else if err != nil {
		<-r.closed
		return 0, nil, net.ErrClosed
	}
	return copy(p, d.Data), address(d.Client), nil
}

func (r *resolver) WriteTo(p []byte, to net.Addr) (int, error) {
	if err := r.datagrams.send(datagram{to.String(), p}); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (r *resolver) Close() error {
	r.closing.Do(func() { close(r.closed) })
	return r.Conn.Close()
}
