package fsx

import (
	"errors"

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
