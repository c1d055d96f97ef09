package approve

import (
	"io"
	"os"
	"path/filepath"

	"cordon/internal/sys"
	"cordon/internal/sys/unix"
)

// A listener holds a shared lock on a file in the store. So it counts before a
// run has begun, and no longer once it is killed.
func (s *Store) listenerFile(box string) string { return filepath.Join(s.Dir, "listening-"+box) }

// Listen says that someone waits for the questions of a box, or with "" for
// those of all, until the result is closed.
func (s *Store) Listen(box string) (io.Closer, error) {
	if err := s.prepare(); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(s.listenerFile(box), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(f.Fd(), sys.SetOpenLock, &unix.Flock_t{Type: unix.F_RDLCK}); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// Listening reports whether someone waits for the questions of a box.
func (s *Store) Listening(box string) bool {
	return isLocked(s.listenerFile("")) || isLocked(s.listenerFile(box))
}

func isLocked(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(f.Fd(), sys.GetOpenLock, &lock) == nil && lock.Type != unix.F_UNLCK
}
