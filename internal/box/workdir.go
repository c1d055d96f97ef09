package box

import (
	"os"
	"path/filepath"

	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
	"cordon/internal/wire"
)

// readyWork makes an overlay's work directory. Where an earlier overlay has used
// it, the kernel would remove what that left in the middle of the mount, and on a
// disk that discards freed blocks this takes milliseconds. So that is put aside,
// and removed in the background.
func readyWork(m wire.Mount) error {
	if !m.Writable { // it needs none, and the box's own overlay may be using this one
		return os.MkdirAll(m.Work, 0o700)
	}
	left, spent := filepath.Join(m.Work, "work"), filepath.Join(m.Work, "spent")
	if err := unix.Rename(left, spent); os.IsNotExist(err) {
		return os.MkdirAll(m.Work, 0o700)
	}
	go fsx.RemoveAll(spent) //nolint:errcheck // the next run tries again
	return nil
}
