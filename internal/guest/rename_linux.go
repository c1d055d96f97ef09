package guest

import (
	"bytes"
	"errors"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// renamer makes directory renames work on a rootless overlay, which answers
// EXDEV for any directory that exists in a lower layer. Seccomp holds each
// rename until the renamer has rebuilt such a directory in the upper layer.
//
// It decides nothing: every call then goes on to the kernel, which checks it
// as usual. Its threads have no capabilities and see the box's own mounts, so
// a caller that races it gains nothing that it could not do itself.
type renamer struct {
	listener int
	started  chan struct{}
	slow     chan job
	busy     sync.Mutex // held while a directory is in pieces
}

// job is a rename that waits for its directories to be rebuilt.
type job struct {
	id   uint64
	dirs []entry
}

// entry is a name in an open directory.
type entry struct {
	parent int
	name   string
}

// notification and response are struct seccomp_notif and seccomp_notif_resp.
type notification struct {
	id         uint64
	pid, flags uint32
	call, arch uint32
	ip         uint64
	args       [6]uint64
}

type response struct {
	id           uint64
	value        int64
	errno, flags uint32
}

// newRenamer starts two threads. One answers at once, and the other rebuilds,
// so that a large directory holds up no other process.
func newRenamer() (*renamer, error) {
	r := &renamer{started: make(chan struct{}), slow: make(chan job, 64)}
	dropped := make(chan error)
	for _, work := range []func(){r.listen, r.rebuildAll} {
		go func() {
			runtime.LockOSThread()
			dropped <- dropCapabilities()
			<-r.started
			work()
		}()
	}
	return r, errors.Join(<-dropped, <-dropped)
}

// start serves the notifications on listener, if there is one.
func (r *renamer) start(listener int) {
	if listener < 0 {
		return
	}
	// Hand the CPU straight over in both directions, where the kernel can.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	r.listener = listener
	close(r.started)
}

// finish waits until no directory is half rebuilt, and allows no further one.
func (r *renamer) finish() { r.busy.Lock() }

func (r *renamer) listen() {
	for {
		var n notification
		err := r.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n))
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ENOENT) {
			continue // the caller has gone
		}
		if err != nil {
			_ = unix.Close(r.listener) // renames now fail instead of hanging
			return
		}
		if dirs := n.directories(); len(dirs) > 0 {
			r.slow <- job{n.id, dirs}
		} else {
			r.proceed(n.id)
		}
	}
}

func (r *renamer) rebuildAll() {
	for j := range r.slow {
		r.busy.Lock()
		for _, dir := range j.dirs {
			if r.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&j.id)) == nil {
				_ = makeMovable(dir) // on failure the caller gets the kernel's EXDEV
			}
			_ = unix.Close(dir.parent)
		}
		r.busy.Unlock()
		r.proceed(j.id)
	}
}

func (r *renamer) proceed(id uint64) {
	answer := response{id: id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	_ = r.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
}

func (r *renamer) ioctl(request uintptr, arg unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(r.listener), request, uintptr(arg)); errno != 0 {
		return errno
	}
	return nil
}

// directories returns the directories on an overlay that the call would move.
func (n *notification) directories() (dirs []entry) {
	args := n.args
	if slices.Contains(archRenames(), n.call) {
		cwd := int64(unix.AT_FDCWD)
		args = [6]uint64{uint64(cwd), args[0], uint64(cwd), args[1]}
	}
	moved := [][]uint64{args[0:2]}
	if n.call == unix.SYS_RENAMEAT2 && args[4]&unix.RENAME_EXCHANGE != 0 {
		moved = append(moved, args[2:4])
	}
	for _, arg := range moved {
		name := n.path(int32(arg[0]), arg[1])
		var st unix.Stat_t
		if unix.Lstat(name, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
			continue
		}
		above, base := path.Split(name)
		parent, err := unix.Open(above, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		var fs unix.Statfs_t
		if unix.Fstatfs(parent, &fs) != nil || fs.Type != unix.OVERLAYFS_SUPER_MAGIC {
			_ = unix.Close(parent)
			continue
		}
		dirs = append(dirs, entry{parent, base})
	}
	return dirs
}

// path reads a path argument from the caller's memory, and spells it so that
// it means the same to the guest. It returns "" if it cannot.
func (n *notification) path(dirFD int32, address uint64) string {
	buf := make([]byte, unix.PathMax)
	// In two parts, since the string may end just before an unmapped page.
	first := unix.PathMax - int(address%unix.PathMax)
	got, _ := unix.ProcessVMReadv(int(n.pid),
		[]unix.Iovec{{Base: &buf[0], Len: unix.PathMax}},
		[]unix.RemoteIovec{{Base: uintptr(address), Len: first}, {Base: uintptr(address) + uintptr(first), Len: unix.PathMax - first}}, 0)
	raw, _, ended := bytes.Cut(buf[:max(got, 0)], []byte{0})
	name, caller := strings.TrimRight(string(raw), "/"), "/proc/"+strconv.Itoa(int(n.pid))
	switch {
	case !ended || name == "":
		return ""
	case strings.HasPrefix(name, "/proc/self/"):
		return caller + strings.TrimPrefix(name, "/proc/self")
	case name[0] == '/':
		return name
	case dirFD == unix.AT_FDCWD:
		return caller + "/cwd/" + name
	}
	return caller + "/fd/" + strconv.Itoa(int(dirFD)) + "/" + name
}
