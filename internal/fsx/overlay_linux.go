//go:build !portable

package fsx

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// Portable is true where portable.go takes the place of this file.
const Portable = false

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
