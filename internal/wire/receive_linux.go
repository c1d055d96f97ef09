package wire

import "golang.org/x/sys/unix"

const sendFlags = unix.MSG_NOSIGNAL

// receive is recvmsg, whose descriptors no child inherits.
func receive(fd int, p, control []byte) (n, controlLen int, err error) {
	n, controlLen, _, _, err = unix.Recvmsg(fd, p, control, unix.MSG_CMSG_CLOEXEC)
	return n, controlLen, err
}
