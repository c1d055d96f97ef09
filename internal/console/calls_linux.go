package console

import "golang.org/x/sys/unix"

const getSettings, setSettings = unix.TCGETS, unix.TCSETS

// noKey is _POSIX_VDISABLE.
const noKey = 0

func poll(fds []unix.PollFd, timeout int) (int, error) { return unix.Poll(fds, timeout) }

func newEvent() (event, trigger int, err error) {
	event, err = unix.Eventfd(0, unix.EFD_CLOEXEC)
	return event, event, err
}

// capacity is the most that a pipe holds.
func capacity(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_GETPIPE_SZ, 0) }
