package fsx

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

const opaqueAttr = "user.overlay.opaque"

// Rename moves an entry to a name that must be free.
func (d *Dir) Rename(name string, to *Dir, toName string) error {
	return d.at("rename", name, func(fd int) error {
		if to == nil {
			return unix.ENOENT
		}
		err := unix.Renameat2(fd, name, to.fd, toName, unix.RENAME_NOREPLACE)
		if !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOSYS) {
			return err
		}
		// NFS and many FUSE file systems lack the flag.
		if st, err := to.Lstat(toName); err != nil || st.Kind != Absent {
			return unix.EEXIST
		}
		return unix.Renameat(fd, name, to.fd, toName)
	})
}

// Chmod sets the mode of name, which must not be a link.
func (d *Dir) Chmod(name string, mode uint32) error {
	return d.at("chmod", name, func(dir int) error {
		if name == "." {
			return unix.Fchmod(dir, mode)
		}
		if unix.Fchmodat(dir, name, mode, unix.AT_SYMLINK_NOFOLLOW) == nil {
			return nil
		}
		// Before Linux 6.6 the only way not to follow a link is through /proc.
		fd, err := unix.Openat(dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(fd) }()
		var st unix.Stat_t
		if err := unix.Fstat(fd, &st); err != nil {
			return err
		}
		if statOf(&st).Kind == Link {
			return unix.ELOOP
		}
		return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode)
	})
}

// MakeWhiteout marks name as deleted in an overlay's upper directory.
func (d *Dir) MakeWhiteout(name string) error {
	return d.at("mknod", name, func(fd int) error {
		if err := unix.Mknodat(fd, name, unix.S_IFCHR, 0); !errors.Is(err, unix.EPERM) {
			return err
		}
		return unix.Mknodat(fd, name, standInWhiteout, 0)
	})
}

// OnOverlay reports whether path lies on an overlay. A directory there has
// only stand-in whiteouts, so it cannot be a layer of another.
func OnOverlay(path string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(path, &fs) == nil && fs.Type == unix.OVERLAYFS_SUPER_MAGIC
}

// Opaque reports whether d, in an overlay's upper directory, hides the
// directory beneath it.
func (d *Dir) Opaque() bool {
	if d == nil {
		return false
	}
	var value [2]byte
	n, err := unix.Fgetxattr(d.fd, opaqueAttr, value[:])
	return err == nil && n == 1 && value[0] == 'y'
}

// SetOpaque makes the directory name hide the one beneath it.
func (d *Dir) SetOpaque(name string) error {
	sub, err := d.Sub(name)
	if err != nil {
		return err
	}
	defer sub.Close()
	return sub.at("mark as opaque", ".", func(fd int) error { return unix.Fsetxattr(fd, opaqueAttr, []byte("y"), 0) })
}

// ClearOpaque makes an opaque directory a plain one.
func (d *Dir) ClearOpaque() error {
	return d.at("clear the opaque mark of", ".", func(fd int) error { return unix.Fremovexattr(fd, opaqueAttr) })
}

// MakeOpaque has d hide the directory beneath it.
func (d *Dir) MakeOpaque() error {
	return d.at("set the opaque mark of", ".", func(fd int) error { return unix.Fsetxattr(fd, opaqueAttr, []byte("y"), 0) })
}

// SyncAll makes everything on the directory's file system durable.
func (d *Dir) SyncAll() error { return d.at("sync", ".", unix.Syncfs) }
