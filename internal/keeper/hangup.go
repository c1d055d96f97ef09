package keeper

import "cordon/internal/sys"

// HungUp reports, without waiting, whether the other end has closed.
func (c *Conn) HungUp() (closed bool) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { closed = sys.HungUp(int(fd)) })
	}
	return closed
}
