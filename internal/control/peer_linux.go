package control

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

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
