//go:build unix

package wire

import (
	"errors"
	"io"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// Unix is the Transport over a connected, blocking Unix stream socket.
type Unix struct {
	fd       int
	received []*os.File
	using    sync.RWMutex // held for writing only to close fd
}

// NewUnix wraps the socket fd, which stays open until Close.
func NewUnix(fd int) *Unix { return &Unix{fd: fd} }

// Close ends whatever waits on the socket, and closes it.
func (u *Unix) Close() {
	_ = unix.Shutdown(u.fd, unix.SHUT_RDWR)
	u.using.Lock()
	defer u.using.Unlock()
	_ = unix.Close(u.fd)
	u.fd = -1
}

func (u *Unix) Read(p []byte) (int, error) {
	u.using.RLock()
	defer u.using.RUnlock()
	control := make([]byte, unix.CmsgSpace(4*maxFiles))
	for {
		n, controlLen, err := receive(u.fd, p, control)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.ECONNRESET), err == nil && n == 0:
			return 0, io.EOF
		case err != nil:
			return 0, err
		}
		return n, u.keep(control[:controlLen])
	}
}

func (u *Unix) keep(control []byte) error {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil {
		return err
	}
	for i := range messages {
		fds, err := unix.ParseUnixRights(&messages[i])
		if err != nil {
			return err
		}
		for _, fd := range fds {
			u.received = append(u.received, os.NewFile(uintptr(fd), "box"))
		}
	}
	if len(u.received) > maxFiles {
		return errMalformed
	}
	return nil
}

// Received implements Transport.
func (u *Unix) Received() []*os.File {
	files := u.received
	u.received = nil
	return files
}

// Send implements Transport.
func (u *Unix) Send(b []byte, files []*os.File) error {
	defer runtime.KeepAlive(files)
	u.using.RLock()
	defer u.using.RUnlock()
	var control []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, f := range files {
			fds[i] = int(f.Fd())
		}
		control = unix.UnixRights(fds...)
	}
	for len(b) > 0 {
		n, err := send(u.fd, b, control)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return err
		}
		b, control = b[n:], nil
	}
	return nil
}
