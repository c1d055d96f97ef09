package keeper

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/control"
	"cordon/internal/fault"
	"cordon/internal/sys/unix"
)

// Listener is a keeper's socket. Clients wait in its queue until Serve.
type Listener struct {
	dir      int
	listener *net.UnixListener
}

// Listen makes the socket in a box's directory. The caller holds the box's lock.
func Listen(dir string) (l *Listener, err error) {
	l = new(Listener)
	if l.dir, err = openDir(dir); err == nil {
		Forget(dir)
		if l.listener, err = net.ListenUnix("unix", socketIn(l.dir)); err != nil {
			err = errors.Unwrap(err)
			_ = unix.Close(l.dir)
		}
	}
	if err != nil {
		return nil, fault.New("cannot make the box's socket in %s: %w", dir, err).
			Hint("set XDG_STATE_HOME to a place on a file system that can hold sockets")
	}
	return l, nil
}

// Forget removes the socket of a keeper that was killed.
func Forget(dir string) { _ = unix.Unlink(filepath.Join(dir, socketName)) }

// Close removes the socket, and leaves open the connections that were made.
func (l *Listener) Close() {
	_ = l.listener.Close()
	_ = unix.Close(l.dir)
}

// Handler is a keeper. Its methods are called side by side, and the connection is
// closed when one returns.
type Handler interface {
	Talk(*Conn)
	// Down returns when the box has ended, and says if its process has other work.
	Down() (stays bool)
	// Yield is Down for a box that is warm and idle, and leaves any other as it is.
	// It calls agreed first, since the process may not outlast the box.
	Yield(agreed func())
}

// Serve returns when the listener is closed.
func (l *Listener) Serve(h Handler) {
	for {
		socket, err := l.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, for now
			time.Sleep(50 * time.Millisecond)
			continue
		}
		go serve(newConn(socket), h)
	}
}

func serve(c *Conn, h Handler) {
	defer c.Close()
	if control.CheckPeer(c.UnixConn) != nil {
		_ = c.greet(opRefused)
		return
	}
	op, version, err := c.greeting()
	switch {
	case err != nil || c.greet(op) != nil:
	case op == opDown:
		if h.Down() {
			_, _ = c.Write([]byte{opDown}) // any byte says so
		}
	case op == opYield:
		h.Yield(func() { _, _ = c.Write([]byte{opYield}) })
	case op == opTalk && version == Version:
		h.Talk(c)
	}
}

// Discard reads a stream that came with Finish to its end, so that no writer is
// held up by it or gets SIGPIPE.
func Discard(f *os.File) {
	// Only a file that does not block when it is made waits without a thread.
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil && unix.SetNonblock(fd, true) == nil {
		_ = f.Close()
		f = os.NewFile(uintptr(fd), "stream")
	}
	go func() {
		defer f.Close()
		for buf := make([]byte, 16<<10); ; {
			if _, err := f.Read(buf); err != nil {
				return
			}
		}
	}()
}
