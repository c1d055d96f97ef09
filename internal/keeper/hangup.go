package keeper

import "golang.org/x/sys/unix"

// HungUp reports, without waiting, whether the other end has closed.
func (c *Conn) HungUp() (closed bool) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
			closed = n > 0
		})
	}
	return closed
}
