package sys

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// OpenHandle opens a directory that will only be searched.
	OpenHandle = unix.O_PATH
	// SetOpenLock is the fcntl command for a lock that belongs to an open file,
	// and not to a process.
	SetOpenLock = unix.F_OFD_SETLK
	// GetOpenLock asks who holds one.
	GetOpenLock = unix.F_OFD_GETLK

	getTermios = unix.TCGETS
)

func blockSize(fs *unix.Statfs_t) int64 { return fs.Frsize }

// Self is a path that starts this program.
func Self() string { return "/proc/self/exe" }

// Resolve is filepath.EvalSymlinks, whose result can be compared with another as text.
func Resolve(path string) (string, error) { return filepath.EvalSymlinks(path) }

// Spelled returns path, since a file has no other spelling here.
func Spelled(path string) string { return path }

// Beneath names an entry of an open directory briefly, since the address of a
// socket holds only about a hundred bytes.
func Beneath(dir int, name string) string { return "/proc/self/fd/" + strconv.Itoa(dir) + "/" + name }

// Dependant is Session for a process that gets SIGTERM when the thread that
// started it ends.
func Dependant() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
}

// CloseOnExecFrom keeps every descriptor from first on out of new programs.
func CloseOnExecFrom(first uint) error {
	return os.NewSyscallError("close_range", unix.CloseRange(first, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC))
}

// Socket makes a stream socket that new programs do not inherit.
func Socket(family int) (int, error) {
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}

// Socketpair makes two connected stream sockets that new programs do not inherit.
func Socketpair() ([2]int, error) {
	return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}

// PeerOf returns who is at the other end of a Unix socket.
func PeerOf(socket int) (Peer, error) {
	cred, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return Peer{}, err
	}
	return Peer{int(cred.Uid), int(cred.Pid)}, nil
}

// HungUp reports, without waiting, whether a socket's other end has closed.
func HungUp(socket int) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(socket), Events: unix.POLLRDHUP}}, 0)
	return n > 0
}

// AwaitInput waits so many milliseconds at most, and returns 1 if a read would not block.
func AwaitInput(fd, limit int) (int, error) {
	return unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, limit)
}

// DropInput discards what was typed at a terminal and not yet read.
func DropInput(fd int) error { return unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH) }

// Reserve has an empty file take up size bytes of the disk.
func Reserve(f *os.File, size int64) error { return unix.Fallocate(int(f.Fd()), 0, 0, size) }

// status returns the fields of /proc/PID/stat that follow the name.
func status(pid int) [][]byte {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
}

// StartOf tells a process from a later one with its id. It is "" if there is none.
func StartOf(pid int) string {
	const startTime = 19
	if fields := status(pid); len(fields) > startTime {
		return string(fields[startTime])
	}
	return ""
}

// Stopped reports whether a signal has stopped a process.
func Stopped(pid int) bool {
	fields := status(pid)
	return len(fields) > 0 && string(fields[0]) == "T"
}

// Exit is the coming end of a process, which need not be a child.
type Exit struct{ pidfd int }

// WatchExit fails if there is no such process.
func WatchExit(pid int) (*Exit, error) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, err
	}
	return &Exit{pidfd}, nil
}

// Wait reports whether the process has ended. A signal may cut the wait short.
func (e *Exit) Wait(limit time.Duration) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(e.pidfd), Events: unix.POLLIN}}, int(limit.Milliseconds()))
	return n > 0
}

// Close ends the watch.
func (e *Exit) Close() { _ = unix.Close(e.pidfd) }
