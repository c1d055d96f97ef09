package redteam

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/census"
)

func scratchDir() string { return os.TempDir() }

func allProcesses() ([]int, error) { return census.All() }

func serviceProbes() []Probe { return nil }

// clone is a call of macOS's. On Linux it takes a descriptor that could read.
func clone(_, _ string) error { return errors.ErrUnsupported }

func arguments(pid int) []byte {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return data
}

func environment(pid int) []byte {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return data
}

// watchReads returns a function that reports whether a file has been read
// since. The kernel tells, so it does not matter where the reader sent it.
func (l *lab) watchReads(name string) (read func() bool) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if l.ok(os.NewSyscallError("inotify_init1", err)) {
		l.cleanups = append(l.cleanups, func() error { return unix.Close(fd) })
		_, err = unix.InotifyAddWatch(fd, l.path(name), unix.IN_ACCESS)
		l.ok(os.NewSyscallError("inotify_add_watch", err))
	}
	return func() bool {
		n, _ := unix.Read(fd, make([]byte, 4096))
		return n > 0
	}
}
func pathOf(f *os.File) (string, error) { return os.Readlink(fmt.Sprint("/proc/self/fd/", f.Fd())) }
