package guest

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"cordon/internal/wire"
)

// MinLandlockABI is the first version that lets a confined process move a
// file between directories. Under version 1 ordinary builds break.
const MinLandlockABI = 2

// landlockVersions is what each ABI version adds for files and scopes. Its
// network rights matter only to a walled box, whose processes need none of them.
var landlockVersions = [...]struct{ files, scopes uint64 }{
	1: {files: unix.LANDLOCK_ACCESS_FS_MAKE_SYM<<1 - 1},
	2: {files: unix.LANDLOCK_ACCESS_FS_REFER},
	3: {files: unix.LANDLOCK_ACCESS_FS_TRUNCATE},
	5: {files: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV},
	6: {scopes: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL},
	9: {files: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX},
}

// No rule grants RESOLVE_UNIX, which covers only sockets that were bound
// outside the box. So a host's socket in a shared directory stays closed.
const (
	mayList   = unix.LANDLOCK_ACCESS_FS_READ_DIR
	mayRead   = mayList | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	mayUpdate = mayRead | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	mayDrive  = mayUpdate | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	mayWrite  = mayUpdate | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO

	fileRights = mayDrive &^ mayList
)

// canary is a file that anyone may read and that no rule covers. The kernel
// has no call that reports Landlock, so a refusal here is the read-back.
const canary = wire.Canary

// LandlockABI returns the version of Landlock that the kernel offers, or 0.
func LandlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// ruleset is the second wall around the view. The zero value is a waived one.
type ruleset struct {
	abi     int
	fd      uintptr
	handled uint64
}

func newRuleset(wanted bool) (*ruleset, error) {
	if !wanted || wire.LandlockOff {
		return &ruleset{}, nil
	}
	r := &ruleset{abi: LandlockABI()}
	if r.abi < MinLandlockABI {
		return nil, fmt.Errorf("the kernel offers ABI %d", r.abi)
	}
	var attr unix.LandlockRulesetAttr
	for _, v := range landlockVersions[:min(r.abi+1, len(landlockVersions))] {
		attr.Handled_access_fs |= v.files
		attr.Scoped |= v.scopes
	}
	if walled && r.abi >= portsABI {
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, errno
	}
	r.fd, r.handled = fd, attr.Handled_access_fs
	return r, nil
}

// allow grants rights on fd and everything beneath it.
func (r *ruleset) allow(fd int, rights uint64) error {
	if r.abi == 0 {
		return nil
	}
	if !isDir(fd) {
		rights &= fileRights
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return step("adding a Landlock rule", errno)
	}
	return nil
}

// enforce confines the calling thread, proves that it did, and returns the
// ABI version in force.
func (r *ruleset) enforce() (int, error) {
	if r.abi == 0 {
		return 0, nil
	}
	defer unix.Close(int(r.fd))
	if err := probeCanary(); err != nil {
		return 0, step("the control probe", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, r.fd, 0, 0); errno != 0 {
		return 0, errno
	}
	if !errors.Is(probeCanary(), unix.EACCES) {
		return 0, errors.New("a file outside the rules can still be read")
	}
	return r.abi, nil
}

func probeCanary() error {
	name := canary
	if walled {
		name = "/" // no grant may be the root, so none lets it be listed
	}
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}
