package fsx

import (
	"errors"
	"io/fs"
	"os"

	"cordon/internal/sys/unix"
)

// Flock is flock(2), again if a signal interrupts it.
func Flock(f *os.File, how int) error {
	for {
		switch err := unix.Flock(int(f.Fd()), how); {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EINTR):
			return &fs.PathError{Op: "lock", Path: f.Name(), Err: err}
		}
	}
}

// Lock opens a file or directory at a trusted path, and locks it until it is closed.
func Lock(path string, how int) (*os.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := Flock(f, how); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// Release unlocks a file and closes it. A close alone would leave the lock with any
// child that is between fork and exec, so it is not enough for a lock that others
// try without waiting.
func Release(f *os.File) error {
	_ = unix.Flock(int(f.Fd()), unix.LOCK_UN) // the close follows either way
	return f.Close()
}

// TryLock takes an exclusive lock on the directory, which Close releases, or
// fails with EWOULDBLOCK.
func (d *Dir) TryLock() error {
	return d.at("lock", ".", func(fd int) error {
		err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
		d.locked = d.locked || err == nil
		return err
	})
}
