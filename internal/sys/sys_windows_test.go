package sys

import (
	"errors"
	"os"
	"testing"

	"cordon/internal/sys/unix"
)

func TestNothingPretendsToWork(t *testing.T) {
	f, err := os.Open(Self())
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	_, openErr := unix.Open(f.Name(), unix.O_NOFOLLOW, 0)
	for name, err := range map[string]error{
		"flock":   unix.Flock(int(f.Fd()), unix.LOCK_EX),
		"fcntl":   unix.FcntlFlock(f.Fd(), SetOpenLock, new(unix.Flock_t)),
		"open":    openErr,
		"reserve": Reserve(f, 1),
	} {
		if !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if file, err := os.OpenFile(f.Name(), os.O_RDONLY|unix.O_DIRECTORY, 0); err == nil {
		_ = file.Close()
		t.Error("a file was opened as a directory")
	}
}
