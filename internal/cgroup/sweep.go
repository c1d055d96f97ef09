package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/mountinfo"
	"cordon/internal/sys/unix"
)

// A supervisor holds a flock on each group that it has made. So a group that
// nobody holds is that of one that was killed, however young it is.

// claim fails if the group is held, or has gone.
func claim(dir string) (*os.File, error) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); err == nil {
		err = unix.Faccessat(fd, "cgroup.procs", unix.F_OK, 0)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), dir), nil
}

// makeClaimed makes a group, and does so again if a sweep gets to it first.
func makeClaimed(dir string) (f *os.File, err error) {
	for began := time.Now(); time.Since(began) < 10*time.Second; time.Sleep(time.Millisecond) {
		if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
			return nil, err
		}
		if f, err = claim(dir); err == nil {
			return f, nil
		}
	}
	_ = os.Remove(dir)
	return nil, fmt.Errorf("lock %s: %w", dir, err)
}

// Sweep removes the groups that killed supervisors have left beneath the caller's own.
func Sweep(mounts mountinfo.Table) {
	membership := ownMembership()
	for _, controller := range []string{"pids", "memory", "cpu"} {
		if own, ok := find(controller, membership, mounts); ok {
			sweep(own.dir)
		}
	}
}

func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, e := range entries {
		if !e.IsDir() || !strings.HasPrefix(e.Name(), prefix) {
			continue
		}
		if f, err := claim(filepath.Join(parent, e.Name())); err == nil {
			_ = unix.Rmdir(f.Name()) // one that still has a process is for the next sweep
			_ = f.Close()
		}
	}
}
