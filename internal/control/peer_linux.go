package control

import (
	"errors"
	"net"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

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

func isTrusted(socket int) bool {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil || int(peer.Uid) != os.Geteuid() || peer.Pid <= 0 {
		return false
	}
	for _, kind := range []string{"pid", "user"} {
		theirs, theirErr := os.Stat("/proc/" + strconv.Itoa(int(peer.Pid)) + "/ns/" + kind)
		ours, ourErr := os.Stat("/proc/self/ns/" + kind)
		if errors.Is(ourErr, os.ErrNotExist) && kind == "user" {
			continue // the kernel has only the one
		}
		if theirErr != nil || ourErr != nil || !os.SameFile(theirs, ours) {
			return false
		}
	}
	// If the peer is still there, its number was not another's while we looked.
	pidfd, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	if err != nil {
		return errors.Is(err, unix.ENOPROTOOPT) // before Linux 6.5
	}
	defer unix.Close(pidfd)
	return unix.PidfdSendSignal(pidfd, 0, nil, 0) == nil
}
