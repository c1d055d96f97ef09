package wire

import (
	"errors"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// send waits for room for descriptors too. Where bytes alone would block, macOS
// refuses them with EMSGSIZE, and its buffer has only 8 KiB. Go's runtime drops SIGPIPE.
func send(fd int, p, control []byte) (int, error) {
	for {
		n, err := unix.SendmsgN(fd, p, control, nil, 0)
		if len(control) == 0 || !errors.Is(err, unix.EMSGSIZE) {
			return n, err
		}
		// The most that a message has, maxFiles, fit in an empty buffer.
		time.Sleep(time.Millisecond)
	}
}

// receive is recvmsg, whose descriptors no child inherits. macOS cannot mark them
// as they arrive, so forks are held off meanwhile, but not during the wait.
func receive(fd int, p, control []byte) (n, controlLen int, err error) {
	if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1); err != nil {
		return 0, 0, err
	}
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if n, controlLen, _, _, err = unix.Recvmsg(fd, p, control, 0); err != nil {
		return 0, 0, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlLen])
	for i := range messages {
		fds, _ := unix.ParseUnixRights(&messages[i])
		for _, fd := range fds {
			unix.CloseOnExec(fd)
		}
	}
	return n, controlLen, err
}
