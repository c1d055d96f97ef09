package console

import (
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const getSettings, setSettings = unix.TIOCGETA, unix.TIOCSETA

// noKey is _POSIX_VDISABLE.
const noKey = 0xff

// poll waits for input by select, since macOS's poll does not serve devices.
func poll(fds []unix.PollFd, timeout int) (int, error) {
	var set unix.FdSet
	highest := 0
	for _, p := range fds {
		if p.Fd < 0 || p.Fd >= unix.FD_SETSIZE || p.Events != unix.POLLIN {
			return 0, unix.EINVAL
		}
		set.Set(int(p.Fd))
		highest = max(highest, int(p.Fd))
	}
	var limit *unix.Timeval
	if timeout >= 0 {
		limit = new(unix.NsecToTimeval(int64(timeout) * int64(time.Millisecond)))
	}
	n, err := unix.Select(highest+1, &set, nil, nil, limit)
	for i := range fds {
		if fds[i].Revents = 0; err == nil && set.IsSet(int(fds[i].Fd)) {
			fds[i].Revents = unix.POLLIN
		}
	}
	return n, err
}

func newEvent() (event, trigger int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var ends [2]int
	if err := unix.Pipe(ends[:]); err != nil {
		return -1, -1, err
	}
	unix.CloseOnExec(ends[0])
	unix.CloseOnExec(ends[1])
	return ends[0], ends[1], nil
}

// capacity cannot be asked of a pipe here.
func capacity(int) (int, error) { return 0, errors.ErrUnsupported }

// chooseWay leaves input to be copied as it comes: macOS can neither peek at a
// pipe nor say when one has been emptied.
func (*input) chooseWay(*os.File) {}

func (*input) relayExactly() bool { return true }

// Suspend stops the supervisor's job, and returns when it is continued. Without
// cgo, a signal that Go has caught cannot get its default action back here, so
// this sends SIGSTOP. The kernel never drops that, so it is sent only to a job
// that a shell has set apart and can continue.
func Suspend(syscall.Signal) {
	if session, err := unix.Getsid(0); err == nil && session != unix.Getpgrp() {
		_ = unix.Kill(0, unix.SIGSTOP)
	}
}
