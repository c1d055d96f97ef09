package wire

import "golang.org/x/sys/unix"

func send(fd int, p, control []byte) (int, error) {
	return unix.SendmsgN(fd, p, control, nil, unix.MSG_NOSIGNAL)
}

// receive is recvmsg, whose descriptors no child inherits.
func receive(fd int, p, control []byte) (n, controlLen int, err error) {
	n, controlLen, _, _, err = unix.Recvmsg(fd, p, control, unix.MSG_CMSG_CLOEXEC)
	return n, controlLen, err
}
