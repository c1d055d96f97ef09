package watch

import (
	"maps"
	"time"

	"cordon/internal/fsx"
)

const (
	// Without watches, walks are at least this far apart, and take at most
	// one part in idleShare of the time.
	walkInterval = time.Second
	idleShare    = 20

	// smallTree is the most entries whose walk anyone is made to wait for.
	smallTree = 10_000
)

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
	k := walker{Watcher: w, since: w.until - int64(fsx.Tick), found: map[string]bool{}}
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
