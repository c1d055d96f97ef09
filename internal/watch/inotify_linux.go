package watch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB |
	unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK

// watchLimit leaves half of the user's watches to their editor and the like.
func watchLimit() int {
	data, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, err := strconv.Atoi(strings.TrimSpace(string(data)))
	if err != nil {
		limit = 8192 // the least that the kernel gives by default
	}
	return limit / 2
}

// isShared reports whether a file system can change without this kernel's knowledge.
func isShared(dir string) bool {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil {
		return false
	}
	switch uint32(fs.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.V9FS_MAGIC,
		unix.FUSE_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.AFS_FS_MAGIC, unix.OCFS2_SUPER_MAGIC:
		return true
	}
	return false
}

// subscribe asks the kernel for events, or notes why there can be none.
func (w *Watcher) subscribe() {
	var err error
	if i := slices.IndexFunc(w.roots, isShared); i >= 0 {
		w.blind = "other machines can write to the file system of " + w.roots[i]
	} else if w.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		w.blind = "the kernel grants no inotify instance (fs.inotify.max_user_instances)"
	} else {
		w.queue = os.NewFile(uintptr(w.fd), "inotify")
		w.done.Go(w.listen)
	}
}

func (w *Watcher) watch(dir string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.blind != "" {
		return
	}
	watch, err := unix.InotifyAddWatch(w.fd, dir, events)
	switch {
	case err == nil:
		if w.dirs[int32(watch)] = dir; len(w.dirs) <= w.limit {
			return
		}
		w.blind = "it has more directories than half of fs.inotify.max_user_watches"
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.EACCES):
		return
	case errors.Is(err, unix.ENOSPC):
		w.blind = "the user's inotify watches are used up (fs.inotify.max_user_watches)"
	default:
		w.blind = "a directory cannot be watched: " + err.Error()
	}
	w.forget("") // a part is of no use to us, and others may need them
	signal(w.changed)
}

// listen keeps the kernel's queue from filling up.
func (w *Watcher) listen() {
	if raw, err := w.queue.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) bool {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.read()
			return false
		})
	}
}

// read takes in all that is queued. The caller holds mu.
func (w *Watcher) read() {
	for w.queue != nil && !w.closed.Load() {
		n, err := unix.Read(w.fd, w.buf)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return
		}
		for rest := w.buf[:n]; len(rest) >= unix.SizeofInotifyEvent; {
			size := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(rest[12:]))
			name := bytes.TrimRight(rest[unix.SizeofInotifyEvent:size], "\x00")
			w.handle(int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:]), string(name))
			rest = rest[size:]
		}
	}
}

func (w *Watcher) handle(watch int32, mask uint32, name string) {
	dir, known := w.dirs[watch]
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		w.lost = true
		signal(w.work)
		return
	case mask&unix.IN_IGNORED != 0:
		delete(w.dirs, watch)
		return
	case !known || name == "":
		return // what happens to a directory itself, its parent hears too
	}
	path := dir + "/" + name
	w.paths[path] = true
	signal(w.changed)
	switch {
	case mask&unix.IN_ISDIR == 0:
	case mask&unix.IN_MOVED_FROM != 0:
		w.forget(path)
	case mask&(unix.IN_CREATE|unix.IN_MOVED_TO|unix.IN_ATTRIB) != 0:
		// A new mode may open up a directory that could not be watched.
		if mask&unix.IN_ATTRIB == 0 || !w.watches(path) {
			w.fresh = append(w.fresh, path)
			signal(w.work)
		}
	}
}

func (w *Watcher) watches(dir string) bool {
	watch, err := unix.InotifyAddWatch(w.fd, dir, events)
	return err == nil && w.dirs[int32(watch)] == dir
}

// forget drops the watches at and below a directory that has moved.
func (w *Watcher) forget(top string) {
	for watch, dir := range w.dirs {
		if rest, ok := strings.CutPrefix(dir, top); ok && (rest == "" || rest[0] == '/') {
			_, _ = unix.InotifyRmWatch(w.fd, uint32(watch))
			delete(w.dirs, watch)
		}
	}
}
