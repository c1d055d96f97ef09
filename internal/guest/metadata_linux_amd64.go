package guest

import "golang.org/x/sys/unix"

// archOpens has each older open call with the place of its flags.
func archOpens() [][2]uint32 { return [][2]uint32{{unix.SYS_OPEN, 1}} }

func archMetadata() []uint32 {
	return []uint32{unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_LCHOWN, unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT}
}

func archMetadataCall(n *notification) (alteration, bool) {
	const microsecond = 1000
	switch a := n.args; n.call {
	case unix.SYS_CHMOD:
		return alteration{byName(a[0], 0), setMode(a[1])}, true
	case unix.SYS_CHOWN:
		return alteration{byName(a[0], 0), setOwner(a[1], a[2])}, true
	case unix.SYS_LCHOWN:
		return alteration{byName(a[0], unix.AT_SYMLINK_NOFOLLOW), setOwner(a[1], a[2])}, true
	case unix.SYS_UTIME:
		return alteration{byName(a[0], 0), n.setTimes(a[1], 0)}, true
	case unix.SYS_UTIMES:
		return alteration{byName(a[0], 0), n.setTimes(a[1], microsecond)}, true
	case unix.SYS_FUTIMESAT:
		return alteration{byNameAt(a[0], a[1], 0, true), n.setTimes(a[2], microsecond)}, true
	}
	return alteration{}, false
}
