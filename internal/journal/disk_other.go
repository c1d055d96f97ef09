//go:build !linux

package journal

import (
	"errors"
	"os"

	"cordon/internal/sys"
	"cordon/internal/sys/unix"
)

// allocate sets blocks aside up to the end of a stretch of f, without changing its
// size. A file system that has no such call gets no reserve.
func allocate(f *os.File, _, to int64) error {
	var st unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &st); err != nil || st.Blocks*512 >= to {
		return err
	}
	if err := sys.Reserve(f, to-st.Blocks*512); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// syncData is F_FULLFSYNC on macOS.
func syncData(f *os.File) error { return f.Sync() }
