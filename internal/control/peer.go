package control

import (
	"net"

	"cordon/internal/fault"
)

// CheckPeer admits a process of this user that is in no box.
func CheckPeer(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	trusted := false
	if err := raw.Control(func(fd uintptr) { trusted = isTrusted(int(fd)) }); err != nil {
		return err
	}
	if !trusted {
		return fault.New("a run can be changed only by the user who started it, from outside any box or container").
			Hint("use a terminal beside the one that it was started in")
	}
	return nil
}
