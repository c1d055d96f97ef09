package fsx

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// IsOpen reports whether any process has the regular file name open or mapped.
func (d *Dir) IsOpen(name string) bool { return d.refusesLease(name, unix.F_WRLCK) }

// IsBeingWritten reports whether any process has it open or mapped for writing.
func (d *Dir) IsBeingWritten(name string) bool { return d.refusesLease(name, unix.F_RDLCK) }

// refusesLease answers yes also where the kernel will not say, as with leases
// switched off.
func (d *Dir) refusesLease(name string, kind int) bool {
	fd, err := d.open(name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ELOOP)
	}
	defer unix.Close(fd)
	if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, kind); err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
	}
	return err != nil
}

// InUse returns what any process has open, or for its working directory, beneath
// d. That is the top of a mount, which those processes see at the path top.
func (d *Dir) InUse(top string) (paths []string, err error) {
	var mount unix.Statx_t
	if err := d.at("stat", ".", func(fd int) error { return unix.Statx(fd, ".", 0, unix.STATX_MNT_ID, &mount) }); err != nil {
		return nil, err
	}
	cwds, _ := filepath.Glob("/proc/[0-9]*/cwd")
	files, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, link := range append(cwds, files...) {
		target, _ := os.Readlink(link)
		path, beneath := strings.CutPrefix(target, top+"/")
		var st unix.Statx_t
		if beneath && unix.Statx(unix.AT_FDCWD, link, 0, unix.STATX_MNT_ID|unix.STATX_NLINK, &st) == nil && st.Mnt_id == mount.Mnt_id && st.Nlink > 0 {
			paths = append(paths, path)
		}
	}
	return paths, nil
}
