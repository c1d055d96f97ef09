// Package router lets the warm boxes of one user share ports of the host's
// loopback, and leads each connection to the box that its Host header names.
//
// It has no process of its own. Every keeper with a route on a port listens
// there, through SO_REUSEPORT, which the kernel grants within one user only.
// Whichever gets a connection looks at its first bytes without taking them, and
// passes the descriptor to the route's owner. So no box's traffic depends on
// another box staying up.
//
// A route is a datagram socket, DIR/PORT/NAME, that its owner holds. One that
// nobody holds is a leftover, and free.
package router

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"cordon/internal/sys"
	"cordon/internal/sys/unix"
)

// ErrTaken says that another box has the name on that port.
var ErrTaken = errors.New("another box has that address")

// unnamed is the route of the connections that name no box.
const unnamed = "unnamed"

// Route is the connections that are meant for one box, as a net.Listener.
type Route struct {
	// Unnamed says that it also gets the connections that name no box.
	Unnamed bool

	dir     *os.File
	front   net.Listener
	sockets []*net.UnixConn
	conns   chan net.Conn
	life    context.Context
	end     context.CancelFunc
	closing sync.Once
	routing sync.WaitGroup // all that names a route through dir
}

// Open claims host on a port of 127.0.0.1. With wantsUnnamed it also claims the
// rest of the port, unless another route has.
func Open(dir, host string, port uint16, wantsUnnamed bool) (_ *Route, err error) {
	dir = filepath.Join(dir, strconv.Itoa(int(port)))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	r := &Route{conns: make(chan net.Conn)}
	if r.dir, err = os.Open(dir); err != nil {
		return nil, err
	}
	r.life, r.end = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			_ = r.Close()
		}
	}()
	unlock, err := r.lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	if r.front, err = listen(port, len(r.held()) == 0); err != nil {
		return nil, err
	}
	if err := r.claim(nameOf(host)); err != nil {
		return nil, err
	}
	if wantsUnnamed {
		err := r.claim(unnamed)
		if r.Unnamed = err == nil; err != nil && !errors.Is(err, ErrTaken) {
			return nil, err
		}
	}
	r.routing.Go(r.serveFront)
	return r, nil
}

// listen binds the shared port. The first to do so makes sure that it is free,
// since a server of the user's own might be willing to share it too.
func listen(port uint16, first bool) (net.Listener, error) {
	address := fmt.Sprint("127.0.0.1:", port)
	if first {
		alone, err := net.Listen("tcp4", address)
		if err != nil {
			return nil, err
		}
		_ = alone.Close()
	}
	config := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) (err error) {
		return errors.Join(c.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) }), err)
	}}
	return config.Listen(context.Background(), "tcp4", address)
}

func (r *Route) lock() (unlock func(), err error) {
	fd := int(r.dir.Fd())
	return func() { _ = unix.Flock(fd, unix.LOCK_UN) }, unix.Flock(fd, unix.LOCK_EX)
}

func nameOf(host string) string {
	sum := sha256.Sum256([]byte(host))
	return hex.EncodeToString(sum[:16])
}

// address names a route briefly, since a socket's address holds only 107 bytes.
func (r *Route) address(name string) *net.UnixAddr {
	return &net.UnixAddr{Net: "unixgram", Name: sys.Beneath(int(r.dir.Fd()), name)}
}

// held lists the routes of the port that have an owner.
func (r *Route) held() (names []string) {
	entries, _ := os.ReadDir(r.dir.Name())
	for _, e := range entries {
		if c, err := net.DialUnix("unixgram", nil, r.address(e.Name())); err == nil {
			_ = c.Close()
			names = append(names, e.Name())
		}
	}
	return names
}

func (r *Route) claim(name string) error {
	if slices.Contains(r.held(), name) {
		return ErrTaken
	}
	_ = os.Remove(r.address(name).Name)
	socket, err := net.ListenUnixgram("unixgram", r.address(name))
	if err != nil {
		return err
	}
	r.sockets = append(r.sockets, socket)
	go r.receive(socket)
	return nil
}

// Accept implements net.Listener.
func (r *Route) Accept() (net.Conn, error) {
	select {
	case c := <-r.conns:
		return c, nil
	case <-r.life.Done():
		return nil, net.ErrClosed
	}
}

// Addr implements net.Listener.
func (r *Route) Addr() net.Addr { return r.front.Addr() }

// Close implements net.Listener. The last route of a port frees it.
func (r *Route) Close() error {
	r.closing.Do(func() {
		r.end()
		if unlock, err := r.lock(); err == nil {
			if r.front != nil {
				_ = r.front.Close()
			}
			for _, socket := range r.sockets {
				_ = os.Remove(socket.LocalAddr().String())
				_ = socket.Close()
			}
			unlock()
		}
		// A connection that is still being routed may be another box's.
		go func() {
			r.routing.Wait()
			_ = r.dir.Close()
		}()
	})
	return nil
}
