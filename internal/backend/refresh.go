package backend

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// Refresh has the box forget what it has cached of some overlays. It returns a
// handle on the top of the first, beneath which all is the box's.
func (s *Session) Refresh(r wire.Refresh) (*os.File, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), "answer")
	err = s.send(wire.Message{Refresh: &r}, theirs)
	if _ = theirs.Close(); err != nil {
		return nil, err
	}
	var a received
	if a.Message, a.files, err = wire.NewConn(wire.NewUnix(pair[0])).Receive(); errors.Is(err, io.EOF) {
		return nil, ErrGuestGone
	} else if err != nil {
		return nil, err
	}
	if err := a.check(func(m wire.Message, files int) bool { return m.Refreshed != nil && files == 1 }); err != nil {
		return nil, err
	}
	return a.files[0], nil
}

// Pause is that of the Guest, for any goroutine at any time.
func (s *Session) Pause() (resume func(), processes int, err error) {
	s.ending.Lock()
	defer s.ending.Unlock()
	if s.closed {
		return nil, 0, ErrGuestGone
	}
	return s.Guest.Pause()
}
