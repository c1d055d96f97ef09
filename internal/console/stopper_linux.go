package console

import (
	"errors"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// stopper breaks off a wait on a descriptor that has to stay in blocking mode
// because other processes share it.
type stopper struct {
	event int
	done  atomic.Bool
}

func newStopper() (*stopper, error) {
	event, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	return &stopper{event: event}, err
}

// await reports whether fd became ready before stop was called.
func (s *stopper) await(fd int, events int16) bool {
	fds := []unix.PollFd{{Fd: int32(s.event), Events: unix.POLLIN}, {Fd: int32(fd), Events: events}}
	for {
		if _, err := unix.Poll(fds, -1); !errors.Is(err, unix.EINTR) {
			return err == nil && fds[0].Revents == 0
		}
	}
}

func (s *stopper) stop() {
	s.done.Store(true)
	_, _ = unix.Write(s.event, []byte{1, 0, 0, 0, 0, 0, 0, 1})
}

func (s *stopper) stopped() bool { return s.done.Load() }

// close frees the stopper, on which nobody may be waiting.
func (s *stopper) close() { _ = unix.Close(s.event) }
