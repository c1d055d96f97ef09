package backend

import (
	"errors"
	"io"
	"os"

	"cordon/internal/sys"
	"cordon/internal/sys/unix"
	"cordon/internal/wire"
)

// Restore has the box make those of the mounts that it lacks.
func (s *Session) Restore(mounts []wire.Mount) (*wire.Restored, error) {
	if sharer, ok := s.Guest.(Sharer); ok && len(mounts) > 0 {
		made, err := sharer.Restore(mounts)
		if err != nil {
			return nil, err
		}
		restored, err := s.Restore(nil) // only the guest knows whether it is busy
		if err != nil {
			return nil, err
		}
		return &wire.Restored{Made: made, Busy: restored.Busy}, nil
	}
	a, err := s.askAside(wire.Message{Restore: &wire.Restore{Mounts: mounts}}, func(m wire.Message, files int) bool { return m.Restored != nil && files == 0 })
	return a.Restored, err
}

// askAside sends a request that is answered on a stream of its own.
func (s *Session) askAside(request wire.Message, fits func(wire.Message, int) bool) (a received, err error) {
	if relay := s.relay(); relay != nil {
		if a.Message, err = relay.Aside(request); err != nil {
			return a, err
		}
		return a, a.check(fits)
	}
	pair, err := sys.Socketpair()
	if err != nil {
		return a, os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), "answer")
	err = s.send(request, theirs)
	if _ = theirs.Close(); err != nil {
		return a, err
	}
	if a.Message, a.files, err = wire.NewConn(wire.NewUnix(pair[0])).Receive(); errors.Is(err, io.EOF) {
		return a, ErrGuestGone
	} else if err != nil {
		return a, err
	}
	return a, a.check(fits)
}
