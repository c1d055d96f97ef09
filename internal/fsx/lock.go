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
