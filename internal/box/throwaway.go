package box

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
)

// throwAway gives the run an empty box of its own, which shares only the named
// box's log. So any number of such runs go side by side, and leave no boxes.
func (l *liveBox) throwAway() error {
	l.sweepThrowaways()
	b := *l.Box
	b.data = filepath.Join(b.Path, "throwaway", l.id)
	l.Box = &b
	l.onClose(func() { _ = fsx.RemoveAll(b.data) })
	return os.MkdirAll(b.data, 0o700)
}

// sweepThrowaways removes those whose supervisor was killed.
func (b *Box) sweepThrowaways() {
	const newborn = 10 * time.Second // it may not have taken its lock yet
	parent := filepath.Join(b.Path, "throwaway")
	entries, _ := os.ReadDir(parent)
	for _, e := range entries {
		dir := filepath.Join(parent, e.Name())
		if info, err := e.Info(); err != nil || time.Since(info.ModTime()) < newborn {
			continue
		}
		f, err := os.Open(filepath.Join(dir, "lock"))
		if errors.Is(err, os.ErrNotExist) || err == nil && tryLock(f, unix.LOCK_EX) {
			_ = fsx.RemoveAll(dir)
		}
		_ = f.Close()
	}
}
