package wire

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// sendFlags has nothing against SIGPIPE, which Go's runtime drops.
const sendFlags = 0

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
