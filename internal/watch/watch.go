// Package watch learns which paths beneath some directories have changed.
//
// It uses inotify, which needs a watch on every directory. Those are placed by
// a walk in the background, which also finds, by their change times, the
// entries that changed before their watch was there. The same walk makes up
// for events that the kernel has dropped. Where there cannot be watches, for
// want of quota, because other machines write to the file system, or on a
// system other than Linux, it is repeated at intervals.
package watch

import (
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Changes is what has happened since the last Drain.
type Changes struct {
	// Paths were made, changed or removed. A directory that appears brings all
	// below it. One that goes may stand for all that it held.
	Paths []string
	// Until is the moment, in nanoseconds since 1970, before which every change
	// has now been reported.
	Until int64
	// Complete says that every change that was finished before Drain was called
	// has been reported.
	Complete bool
	// Walked says that removals may be missing: only their directories are listed.
	Walked bool
}

// Watcher watches directory trees. Its methods may be called concurrently.
type Watcher struct {
	roots   []string
	limit   int      // on watches
	queue   *os.File // nil if the kernel grants none
	fd      int
	changed chan struct{}
	work    chan struct{}
	stop    chan struct{}
	closed  atomic.Bool
	steps   atomic.Int64 // entries met by the walk under way, or by the last if there are no watches
	done    sync.WaitGroup

	mu      sync.Mutex
	dirs    map[int32]string // by watch
	paths   map[string]bool
	until   int64
	walked  bool
	fresh   []string // directories that have appeared, and await their watches
	lost    bool     // a walk of everything is due
	walking bool
	blind   string // why there are no watches, if so
	buf     []byte
}

// Start watches the roots, for changes from the moment since on. It returns at once.
func Start(since int64, roots ...string) *Watcher { return start(since, roots, watchLimit()) }

func start(since int64, roots []string, limit int) *Watcher {
	w := &Watcher{
		roots: roots, limit: limit, until: since, lost: true, dirs: map[int32]string{}, paths: map[string]bool{}, buf: make([]byte, 32<<10),
		changed: make(chan struct{}, 1), work: make(chan struct{}, 1), stop: make(chan struct{}),
	}
	w.subscribe()
	w.done.Go(w.walkAsNeeded)
	return w
}

// Changed fires when Drain has something new to tell.
func (w *Watcher) Changed() <-chan struct{} { return w.changed }

// Drain returns what has changed, and forgets it. If a walk is needed and the
// trees are small, it waits for that, but no longer than patience.
func (w *Watcher) Drain(patience time.Duration) Changes {
	now := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.read()
	if w.blind != "" && patience > 0 && w.steps.Load() < smallTree {
		w.lost = true
		signal(w.work)
	}
	for w.behind() && w.steps.Load() < smallTree && time.Since(now) < patience && !w.closed.Load() {
		w.mu.Unlock()
		time.Sleep(200 * time.Microsecond)
		w.mu.Lock()
	}
	c := Changes{Paths: slices.Sorted(maps.Keys(w.paths)), Walked: w.walked, Complete: w.blind == "" && !w.behind() && !w.closed.Load()}
	if c.Complete {
		w.until = max(w.until, now.UnixNano())
	}
	if c.Until, w.walked = w.until, false; len(w.paths) > 0 {
		w.paths = map[string]bool{}
	}
	return c
}

func (w *Watcher) behind() bool { return w.lost || w.walking || len(w.fresh) > 0 }

// Blind says why the trees are walked at intervals and not watched, or returns "".
func (w *Watcher) Blind() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.blind
}

// Close ends the work. It does not wait for the kernel, which takes
// milliseconds to give up the watches.
func (w *Watcher) Close() {
	if w.closed.Swap(true) {
		return
	}
	close(w.stop)
	if w.queue != nil {
		_ = w.queue.SetReadDeadline(time.Now())
	}
	w.done.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queue != nil {
		go w.queue.Close()
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
