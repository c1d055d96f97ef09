package watch

import (
	"errors"
	"maps"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/fsx"
)

const (
	events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB |
		unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK

	// Without watches, walks are at least this far apart, and take at most
	// one part in idleShare of the time.
	walkInterval = time.Second
	idleShare    = 20

	// smallTree is the most entries whose walk anyone is made to wait for.
	smallTree = 10_000

	// tick is how far a file's times may lag behind the clock.
	tick = int64(10 * time.Millisecond)
)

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

func (w *Watcher) walkAsNeeded() {
	for {
		began := time.Now()
		var again <-chan time.Time
		if blind := w.catchUp(); blind {
			again = time.After(max(walkInterval, idleShare*time.Since(began)))
		}
		select {
		case <-w.stop:
			return
		case <-w.work:
		case <-again:
		}
	}
}

// catchUp makes the walks that are due.
func (w *Watcher) catchUp() (blind bool) {
	w.mu.Lock()
	began, all, fresh := time.Now().UnixNano(), w.lost || w.blind != "", w.fresh
	k := walker{Watcher: w, since: w.until - tick, found: map[string]bool{}}
	w.lost, w.fresh, w.walking = false, nil, true
	if w.steps.Load() < smallTree {
		w.steps.Store(0)
	}
	w.mu.Unlock()

	for _, dir := range fresh {
		k.walk(dir, true)
	}
	for i := 0; all && i < len(w.roots); i++ {
		k.walk(w.roots[i], false)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	maps.Copy(w.paths, k.found)
	if w.walking = false; all && !w.closed.Load() {
		w.until, w.walked = max(w.until, began), w.walked || len(k.found) > 0
	}
	if w.blind == "" {
		w.steps.Store(0)
	}
	if len(w.paths) > 0 {
		signal(w.changed)
	}
	return w.blind != ""
}

type walker struct {
	*Watcher
	since int64
	found map[string]bool
}

// walk watches a tree and notes what has changed in it, which is everything if
// the tree is new. A directory is watched before it is read, so nothing falls
// between the two. What cannot be read cannot be seen by a box either.
func (k *walker) walk(path string, isNew bool) {
	if k.closed.Load() {
		return
	}
	if st, _ := fsx.Lstat(path); st.Kind != fsx.Directory {
		return // a link may have taken its place
	}
	k.watch(path)
	dir, err := fsx.Open(path)
	if err != nil {
		return
	}
	entries, _ := dir.List()
	k.steps.Add(int64(len(entries)))
	// Any entry of a changed directory may have been renamed into it, which on
	// some file systems leaves no trace on the entry.
	self, _ := dir.Lstat(".")
	changed := isNew || k.isRecent(self)
	if changed {
		k.found[path] = true
	}
	for _, e := range entries {
		if !changed && !e.IsDir {
			if st, _ := dir.Lstat(e.Name); k.isRecent(st) {
				k.found[path+"/"+e.Name] = true
			}
		} else if changed {
			k.found[path+"/"+e.Name] = true
		}
	}
	dir.Close()
	for _, e := range entries {
		if e.IsDir {
			k.walk(path+"/"+e.Name, isNew)
		}
	}
}

func (k *walker) isRecent(st fsx.Stat) bool {
	if st.Ctime%int64(time.Second) == 0 {
		// This file system rounds times down, by two seconds at worst.
		return st.Ctime+2*int64(time.Second) > k.since
	}
	return st.Ctime >= k.since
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
