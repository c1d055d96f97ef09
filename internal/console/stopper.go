package console

import (
	"errors"
	"sync/atomic"

	"cordon/internal/sys/unix"
)

// stopper breaks off a wait on a descriptor that has to stay in blocking mode
// because other processes share it.
type stopper struct {
	// event becomes readable once trigger is written to.
	event, trigger int
	done           atomic.Bool
}

func newStopper() (*stopper, error) {
	event, trigger, err := newEvent()
	return &stopper{event: event, trigger: trigger}, err
}

// await reports whether fd became ready before stop was called.
func (s *stopper) await(fd int, events int16) bool {
	fds := []unix.PollFd{{Fd: int32(s.event), Events: unix.POLLIN}, {Fd: int32(fd), Events: events}}
	for {
		if _, err := poll(fds, -1); !errors.Is(err, unix.EINTR) {
			return err == nil && fds[0].Revents == 0
		}
	}
}

func (s *stopper) stop() {
	s.done.Store(true)
	_, _ = unix.Write(s.trigger, []byte{1, 0, 0, 0, 0, 0, 0, 1})
}

func (s *stopper) stopped() bool { return s.done.Load() }

// close frees the stopper, on which nobody may be waiting.
func (s *stopper) close() {
	if _ = unix.Close(s.event); s.trigger != s.event {
		_ = unix.Close(s.trigger)
	}
}
