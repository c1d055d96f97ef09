package journal

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// allocate sets blocks aside for a stretch of f without changing its size. A
// file system that has no such call gets no reserve.
func allocate(f *os.File, from, to int64) error {
	for {
		switch err := unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, from, to-from); {
		case errors.Is(err, unix.EOPNOTSUPP):
			return nil
		case !errors.Is(err, unix.EINTR):
			return err
		}
	}
}

func syncData(f *os.File) error {
	return os.NewSyscallError("fdatasync", unix.Fdatasync(int(f.Fd())))
}
