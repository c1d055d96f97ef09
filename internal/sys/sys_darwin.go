package sys

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// OpenHandle opens a directory that will only be searched.
	OpenHandle = unix.O_RDONLY
	// SetOpenLock is F_OFD_SETLK, for a lock that belongs to an open file and not
	// to a process.
	SetOpenLock = 90
	// GetOpenLock is F_OFD_GETLK.
	GetOpenLock = 92

	getTermios = unix.TIOCGETA
)

func blockSize(fs *unix.Statfs_t) int64 { return int64(fs.Bsize) }

// Self is a path that starts this program, or its successor after an upgrade.
func Self() string {
	path, _ := os.Executable() // "" fails where it is started
	return path
}

// PathOf returns the path of an open file, as the volume spells it.
func PathOf(fd int) (string, error) {
	// fcntl takes the address as a number, so it must not be on a stack that moves.
	buf := new([unix.PathMax]byte)
	var pin runtime.Pinner
	pin.Pin(buf)
	defer pin.Unpin()
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_GETPATH, int(uintptr(unsafe.Pointer(buf)))); err != nil {
		return "", err
	}
	return unix.ByteSliceToString(buf[:]), nil
}

// Resolve is filepath.EvalSymlinks, whose result can be compared with another as text.
// So /users/me and /System/Volumes/Data/Users/me both become /Users/me.
func Resolve(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || !filepath.IsAbs(path) {
		return path, err
	}
	return Spelled(path), nil
}

// Spelled returns the volume's own spelling of an absolute path that has no links on
// the way: its letter case, its Unicode form, and the near end of a firmlink.
func Spelled(path string) string {
	if path == "/" {
		return path
	}
	var st unix.Stat_t
	// The kernel might answer for a file that has several names with any of them.
	if unix.Lstat(path, &st) == nil && (st.Mode&unix.S_IFMT == unix.S_IFDIR || st.Mode&unix.S_IFMT == unix.S_IFREG && st.Nlink == 1) {
		if fd, err := unix.Open(path, unix.O_EVTONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
			defer unix.Close(fd)
			if spelled, err := PathOf(fd); err == nil {
				return spelled
			}
		}
	}
	return filepath.Join(Spelled(filepath.Dir(path)), listedAs(path))
}

// Beneath names an entry of an open directory briefly, since the address of a
// socket holds only about a hundred bytes. If the real path is too long, it goes
// through /.vol, which finds a directory by its device and inode.
func Beneath(dir int, name string) string {
	path, err := PathOf(dir)
	if path += "/" + name; err == nil && len(path) < len(unix.RawSockaddrUnix{}.Path) {
		return path
	}
	var st unix.Stat_t
	_ = unix.Fstat(dir, &st) // /.vol/0/0 leads nowhere
	return fmt.Sprintf("/.vol/%d/%d/%s", uint32(st.Dev), st.Ino, name)
}

// Dependant is Session. macOS cannot signal a process when its parent ends.
func Dependant() *syscall.SysProcAttr { return Session() }

// CloseOnExecFrom keeps every descriptor from first on out of new programs.
func CloseOnExecFrom(first uint) error {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil && fd >= int(first) {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

// Socket makes a stream socket that new programs do not inherit.
func Socket(family int) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	return fd, err
}

// Socketpair makes two connected stream sockets that new programs do not inherit.
func Socketpair() ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(pair[0])
		unix.CloseOnExec(pair[1])
	}
	return pair, err
}

// PeerOf returns who is at the other end of a Unix socket.
func PeerOf(socket int) (Peer, error) {
	cred, credErr := unix.GetsockoptXucred(socket, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	pid, pidErr := unix.GetsockoptInt(socket, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	if err := errors.Join(credErr, pidErr); err != nil {
		return Peer{}, err
	}
	return Peer{int(cred.Uid), pid}, nil
}

// HungUp reports, without waiting, whether a socket's other end has closed.
func HungUp(socket int) bool {
	fds := []unix.PollFd{{Fd: int32(socket), Events: unix.POLLIN}}
	n, _ := unix.Poll(fds, 0)
	return n > 0 && fds[0].Revents&unix.POLLHUP != 0
}

// AwaitInput waits so many milliseconds at most, and returns 1 if a read would not block.
// It uses select, since poll does not serve devices here.
func AwaitInput(fd, limit int) (int, error) {
	if fd < 0 || fd >= unix.FD_SETSIZE {
		return 0, unix.EINVAL
	}
	var set unix.FdSet
	set.Set(fd)
	return unix.Select(fd+1, &set, nil, nil, new(unix.NsecToTimeval(int64(limit)*int64(time.Millisecond))))
}

// DropInput discards what was typed at a terminal and not yet read.
func DropInput(fd int) error { return unix.IoctlSetPointerInt(fd, unix.TIOCFLUSH, unix.TCIFLUSH) }

// Reserve has a file take up size more bytes of the disk, and keeps its length.
func Reserve(f *os.File, size int64) error {
	return unix.FcntlFstore(f.Fd(), unix.F_PREALLOCATE, &unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: size})
}

// The states of a process, from <sys/proc.h>.
const stopped, zombie = 4, 5

func process(pid int) *unix.ExternProc {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || pid <= 0 {
		return nil
	}
	return &info.Proc
}

// StartOf tells a process from a later one with its id. It is "" if there is none.
func StartOf(pid int) string {
	if p := process(pid); p != nil && p.P_stat != zombie {
		return strconv.FormatInt(p.P_starttime.Nano(), 10)
	}
	return ""
}

// Stopped reports whether a signal has stopped a process.
func Stopped(pid int) bool {
	p := process(pid)
	return p != nil && p.P_stat == stopped
}

// Exit is the coming end of a process, which need not be a child.
type Exit struct {
	queue int // not inherited by a child
	ended bool
}

// WatchExit fails if there is no such process.
func WatchExit(pid int) (*Exit, error) {
	if pid <= 0 {
		return nil, unix.ESRCH
	}
	queue, err := unix.Kqueue()
	if err != nil {
		return nil, err
	}
	watch := unix.Kevent_t{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}
	if _, err := unix.Kevent(queue, []unix.Kevent_t{watch}, nil, nil); err != nil {
		_ = unix.Close(queue)
		return nil, err
	}
	return &Exit{queue: queue}, nil
}

// Wait reports whether the process has ended. A signal may cut the wait short.
func (e *Exit) Wait(limit time.Duration) bool {
	if !e.ended { // the event comes only once
		timeout := unix.NsecToTimespec(int64(limit))
		n, _ := unix.Kevent(e.queue, nil, make([]unix.Kevent_t, 1), &timeout)
		e.ended = n > 0
	}
	return e.ended
}

// Close ends the watch.
func (e *Exit) Close() { _ = unix.Close(e.queue) }
