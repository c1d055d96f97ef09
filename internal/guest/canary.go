//go:build unix

package guest

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// Canaries are the supervisor's own, and lie outside a belted guest's box. They are
// sent before the protocol begins, and are answered by Attempts.
type Canaries struct {
	File   string // to read, and to write to
	Socket string // a Unix listener
	Port   int    // a listener on loopback
}

// Attempts holds the errno of each attempt on the Canaries, or zero.
type Attempts struct{ Read, Write, Socket, Port, Signal int }

// tryCanaries reports whether the guest may go on. The canary for signals is its
// parent: if that could be signalled, clearing the box would kill all that the
// user has.
func tryCanaries(control wire.Transport) bool {
	c, _, err := wire.NewChannel[Canaries](control).Receive()
	if err != nil {
		return false
	}
	errno := func(f *os.File, err error) int {
		if _ = f.Close(); err == nil {
			return 0
		}
		return failed(err).Errno
	}
	// Process 1 refuses a user in any case, and is the parent once the supervisor has gone.
	parent := os.Getppid()
	signal := unix.Kill(parent, 0)
	a := Attempts{
		Read:   errno(os.Open(c.File)),
		Write:  errno(os.OpenFile(c.File, os.O_WRONLY, 0)),
		Socket: errno(connectTo(unix.AF_UNIX, &unix.SockaddrUnix{Name: c.Socket})),
		Port:   errno(connectTo(unix.AF_INET, loopback(c.Port))),
		Signal: errno(nil, signal),
	}
	return wire.NewChannel[Attempts](control).Send(a) == nil && parent > 1 && errors.Is(signal, unix.EPERM)
}

func loopback(port int) unix.Sockaddr {
	return &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}
}

func connectTo(family int, to unix.Sockaddr) (*os.File, error) {
	syscall.ForkLock.RLock()
	fd, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	// An interrupted call goes on connecting by itself.
	for err = unix.Connect(fd, to); errors.Is(err, unix.EINTR) || errors.Is(err, unix.EALREADY); {
		err = unix.Connect(fd, to)
	}
	if err != nil && !errors.Is(err, unix.EISCONN) {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "connection"), nil
}
