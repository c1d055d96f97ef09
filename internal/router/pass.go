package router

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"cordon/internal/sys/unix"
)

const (
	// mostWaiting bounds the connections that have not yet said what they want.
	mostWaiting = 256
	// patience is how long they have, and how long a route's owner has to take one.
	patience = time.Minute
	// shy is how long a client may pause before it is taken to be waiting for the
	// server, as those of SSH and MySQL do before they have said anything.
	shy = 200 * time.Millisecond
)

func (r *Route) serveFront() {
	waiting := make(chan struct{}, mostWaiting)
	for {
		c, err := r.front.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors
			continue
		}
		waiting <- struct{}{}
		r.routing.Go(func() {
			r.route(c.(*net.TCPConn))
			_ = c.Close()
			<-waiting
		})
	}
}

func (r *Route) route(c *net.TCPConn) {
	want := peek(c, shy)
	// A browser opens connections before it has a use for them, so a pause
	// decides only where there is no other box that it could mean.
	if !want.known && !onlyUnnamed(r.held()) {
		if want = peek(c, patience); !want.known {
			return
		}
	}
	name := unnamed
	if want.box != "" {
		name = nameOf(want.box)
	}
	if r.pass(c, name) != nil && want.isHTTP {
		_ = c.SetDeadline(time.Now().Add(time.Second))
		const body = "cordon: no warm box has this address; `cordon status` in a project shows its own\n"
		_, _ = fmt.Fprintf(c, "HTTP/1.1 404 Not Found\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", len(body), body)
		// To close with the request unread would reset the connection, answer and all.
		_ = c.CloseWrite()
		_, _ = io.CopyN(io.Discard, c, 1<<20)
	}
}

// onlyUnnamed reports whether the routes are the two of a single box.
func onlyUnnamed(held []string) bool { return len(held) == 2 && slices.Contains(held, unnamed) }

// peek reads what a client wants, and leaves its bytes for the box.
func peek(c *net.TCPConn, limit time.Duration) (want wish) {
	raw, err := c.SyscallConn()
	if err != nil || c.SetReadDeadline(time.Now().Add(limit)) != nil {
		return wish{}
	}
	head := make([]byte, maxHead)
	_ = raw.Read(func(fd uintptr) bool {
		n, _, err := unix.Recvfrom(int(fd), head, unix.MSG_PEEK)
		if err != nil {
			return !errors.Is(err, unix.EAGAIN)
		}
		want = read(head[:n])
		return want.known || n == 0
	})
	return want
}

func (r *Route) pass(c *net.TCPConn, name string) error {
	owner, err := net.DialUnix("unixgram", nil, r.address(name))
	if err != nil {
		return err
	}
	defer owner.Close()
	from, fromErr := c.SyscallConn()
	to, toErr := owner.SyscallConn()
	if err := errors.Join(fromErr, toErr, owner.SetDeadline(time.Now().Add(patience))); err != nil {
		return err
	}
	var waitErr error
	_ = from.Control(func(conn uintptr) {
		waitErr = to.Write(func(fd uintptr) bool {
			err = unix.Sendmsg(int(fd), []byte{0}, unix.UnixRights(int(conn)), nil, 0)
			return !errors.Is(err, unix.EAGAIN)
		})
	})
	return errors.Join(waitErr, err)
}

// receive takes the connections that keepers, this one too, pass to a route.
func (r *Route) receive(socket *net.UnixConn) {
	for rights := make([]byte, unix.CmsgSpace(4)); ; {
		_, n, _, _, err := socket.ReadMsgUnix(make([]byte, 1), rights)
		if err != nil {
			return
		}
		messages, _ := unix.ParseSocketControlMessage(rights[:n])
		for _, m := range messages {
			fds, _ := unix.ParseUnixRights(&m)
			for _, fd := range fds {
				r.offer(os.NewFile(uintptr(fd), "connection"))
			}
		}
	}
}

func (r *Route) offer(f *os.File) {
	c, err := net.FileConn(f)
	if _ = f.Close(); err != nil {
		return
	}
	select {
	case r.conns <- c:
	case <-r.life.Done():
		_ = c.Close()
	}
}
