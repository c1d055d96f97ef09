package guest

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Landlock does not cover a file's mode, owner, times or attributes. So the warden
// finds the file once, checks where it lies, and changes it through that handle.

func metadataCalls() []uint32 {
	return append(archMetadata(),
		unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT,
		unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR,
	)
}

// alteration is one such call: which file, and what to do to it.
type alteration struct {
	file  place
	apply func(path string) error
}

// place is a file as the *at calls name it.
type place struct {
	dir   int32
	name  uint64 // an address
	flags uint64
	// open says that dir is the file, and there is no name.
	open bool
}

func byName(name, flags uint64) place { return place{dir: unix.AT_FDCWD, name: name, flags: flags} }
func byFD(fd uint64) place            { return place{dir: int32(fd), open: true} }

// byNameAt takes no name to mean the descriptor if optional is set.
func byNameAt(dir, name, flags uint64, optional bool) place {
	return place{int32(dir), name, uint64(uint32(flags)), optional && name == 0}
}

func metadataCall(n *notification) (alteration, bool) {
	a := n.args
	xattrOf := byName(a[0], 0)
	switch n.call {
	case unix.SYS_LSETXATTR, unix.SYS_LREMOVEXATTR:
		xattrOf.flags = unix.AT_SYMLINK_NOFOLLOW
	case unix.SYS_FSETXATTR, unix.SYS_FREMOVEXATTR:
		xattrOf = byFD(a[0])
	}
	switch n.call {
	case unix.SYS_FCHMOD:
		return alteration{byFD(a[0]), setMode(a[1])}, true
	case unix.SYS_FCHMODAT:
		return alteration{byNameAt(a[0], a[1], 0, false), setMode(a[2])}, true
	case unix.SYS_FCHMODAT2:
		return alteration{byNameAt(a[0], a[1], a[3], false), setMode(a[2])}, true
	case unix.SYS_FCHOWN:
		return alteration{byFD(a[0]), setOwner(a[1], a[2])}, true
	case unix.SYS_FCHOWNAT:
		return alteration{byNameAt(a[0], a[1], a[4], false), setOwner(a[2], a[3])}, true
	case unix.SYS_UTIMENSAT:
		return alteration{byNameAt(a[0], a[1], a[3], true), n.setTimes(a[2], 1)}, true
	case unix.SYS_TRUNCATE:
		return alteration{byName(a[0], 0), func(path string) error { return unix.Truncate(path, int64(a[1])) }}, true
	case unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR:
		return alteration{xattrOf, n.setAttribute()}, true
	case unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR:
		name, err := n.text(a[1])
		return alteration{xattrOf, unlessFailed(err, func(path string) error { return unix.Removexattr(path, name) })}, true
	}
	return archMetadataCall(n)
}

func unlessFailed(err error, apply func(string) error) func(string) error {
	if err != nil {
		return func(string) error { return err }
	}
	return apply
}

func setMode(mode uint64) func(string) error {
	return func(path string) error {
		var st unix.Stat_t
		if unix.Stat(path, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFLNK {
			return unix.EOPNOTSUPP
		}
		return unix.Chmod(path, uint32(mode))
	}
}

func setOwner(user, group uint64) func(string) error {
	return func(path string) error { return unix.Chown(path, int(int32(user)), int(int32(group))) }
}

// setTimes reads two times, whose fractions count so many nanoseconds. With a unit
// of 0 they have no fractions.
func (n *notification) setTimes(address uint64, unit int64) func(string) error {
	var times []unix.Timespec
	if address == 0 {
		return func(path string) error { return unix.UtimesNanoAt(unix.AT_FDCWD, path, times, 0) }
	}
	var words [4]int64
	raw := unsafe.Slice((*byte)(unsafe.Pointer(&words)), unsafe.Sizeof(words))
	if unit == 0 {
		raw = raw[:len(raw)/2]
	}
	if copy(raw, n.memory(address, len(raw))) < len(raw) {
		return unlessFailed(unix.EFAULT, nil)
	}
	if times = []unix.Timespec{{Sec: words[0], Nsec: words[1] * unit}, {Sec: words[2], Nsec: words[3] * unit}}; unit == 0 {
		times[1].Sec = words[1]
	}
	return func(path string) error { return unix.UtimesNanoAt(unix.AT_FDCWD, path, times, 0) }
}

func (n *notification) setAttribute() func(string) error {
	const largest = 64 << 10 // XATTR_SIZE_MAX
	name, err := n.text(n.args[1])
	var value []byte
	if size := n.args[3]; size > largest {
		err = unix.E2BIG
	} else if size > 0 {
		if value = n.memory(n.args[2], int(size)); len(value) < int(size) {
			err = unix.EFAULT
		}
	}
	return unlessFailed(err, func(path string) error { return unix.Setxattr(path, name, value, int(int32(n.args[4]))) })
}

// text reads a C string from the caller's memory.
func (n *notification) text(address uint64) (string, error) {
	raw := n.memory(address, unix.PathMax)
	text, _, ended := bytes.Cut(raw, []byte{0})
	switch {
	case ended:
		return string(text), nil
	case len(raw) < unix.PathMax:
		return "", unix.EFAULT
	}
	return "", unix.ENAMETOOLONG
}

func (w *warden) change(n *notification, a alteration) error {
	fd, err := n.find(a.file)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if !w.stillWaiting(n.id) {
		return unix.ESRCH // what was read may be another process's
	}
	if !w.writable.holds(fd) && !nameless(fd) {
		return unix.EPERM
	}
	return a.apply(ownFD(fd))
}

// nameless reports whether a file is a pipe, a socket or a memfd.
func nameless(fd int) bool {
	var st unix.Stat_t
	at, _ := pathOf(fd)
	return strings.HasPrefix(at, "pipe:") || strings.HasPrefix(at, "socket:") ||
		strings.HasPrefix(at, "/memfd:") && unix.Fstat(fd, &st) == nil && st.Nlink == 0
}

// find returns a handle on a file that the caller names.
func (n *notification) find(p place) (int, error) {
	if p.flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return -1, unix.EINVAL
	}
	if p.open {
		return n.handle(p.dir)
	}
	name, err := n.text(p.name)
	if err != nil {
		return -1, err
	}
	if name == "" && p.flags&unix.AT_EMPTY_PATH != 0 {
		return n.handle(p.dir)
	}
	return n.lookUp(p.dir, name, p.flags&unix.AT_SYMLINK_NOFOLLOW == 0)
}

// callerFD is a path that leads to one of the caller's open files.
func (n *notification) callerFD(fd int32) string {
	if fd == unix.AT_FDCWD {
		return "/proc/" + strconv.Itoa(int(n.pid)) + "/cwd"
	}
	return "/proc/" + strconv.Itoa(int(n.pid)) + "/fd/" + strconv.Itoa(int(fd))
}

// handle needs no pidfd_getfd, which Docker's default profile denies.
func (n *notification) handle(fd int32) (int, error) {
	handle, err := unix.Open(n.callerFD(fd), unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		err = unix.EBADF
	}
	return handle, err
}

// lookUp follows no link of /proc but one to the caller's own descriptors. Others
// could lead to the guest's, or to another container where paths mean other files.
func (n *notification) lookUp(dir int32, name string, follow bool) (int, error) {
	for _, own := range [...]string{"/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"} {
		rest, ok := strings.CutPrefix(name, own)
		number, rest, deeper := strings.Cut(rest, "/")
		fd, err := strconv.ParseUint(number, 10, 31)
		if !ok || err != nil {
			continue
		}
		if !deeper && follow {
			return n.handle(int32(fd))
		} else if deeper {
			dir, name = int32(fd), "./"+rest
		}
	}
	from := unix.AT_FDCWD
	if !strings.HasPrefix(name, "/") {
		var err error
		if from, err = n.handle(dir); err != nil {
			return -1, err
		}
		defer unix.Close(from)
	}
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if !follow {
		how.Flags |= unix.O_NOFOLLOW
	}
	return unix.Openat2(from, name, &how)
}
