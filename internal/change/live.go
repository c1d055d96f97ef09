package change

import (
	"errors"
	"maps"
	"os"
	"path"
	"slices"

	"cordon/internal/change/stored"
	"cordon/internal/fsx"
)

// While the upper directory is mounted, the kernel caches what it has found in
// both layers and promises nothing if either changes. It can be told to forget,
// but keeps each name that is in use: an open file, a working directory, and
// all above them. So nothing here is assumed to have worked. Each step is
// checked by looking through the mount, as the box does.
//
// The run's start moves forward with each refresh. It stands for this: a path
// that the host last changed before then is seen by the box as the host has it,
// unless its record says otherwise.

// Mount is the overlay through which a live box sees the project.
type Mount interface {
	// View returns its top.
	View() *fsx.Dir
	// Foreign returns the paths at which the box is meant to see something else
	// than the host has: other mounts, and git's directory without its credentials.
	Foreign() []string
	// Forget has the kernel drop the cached names that are not in use.
	Forget() error
	// Pause holds the box's processes still until the caller resumes them.
	Pause() error
}

// News is what the host has changed.
type News struct {
	Paths []string // relative to the project
	// Until is the moment before which every change is in this News or an earlier one.
	Until int64
	// Vague says that Paths may hold too much, and lack what was removed.
	Vague bool
	// Edited says that an apply, discard or undo may have been made.
	Edited bool
}

// liveState is what a run remembers from one refresh to the next.
type liveState struct {
	news    map[string]bool // changed by the host since the start; true if surely so
	vague   bool
	foreign []string         // see Mount
	stale   map[string]int64 // what the box sees as it was at that earlier start
	known   []string         // the upper directory's paths at the last look
	// unmerged holds the directories that the box had before the host did. One
	// that has been in use ever since does not show the host's.
	unmerged map[string]bool
	lapsed   []string // paths that the box has given up, and where the host has something
	behind   bool     // a file could not be given the host's edit
}

// Behind reports whether the last refresh left something for a later one.
func (r *Run) Behind() bool { return r.live.behind || len(r.live.stale)+len(r.live.lapsed) > 0 }

// Note records the bases of what the box has touched so far, so that another
// process can tell its changes from the host's. It may find that a refresh is due.
func (r *Run) Note() error {
	t, err := r.look(nil)
	if err != nil {
		return err
	}
	defer t.Close()
	isIdle, _ := t.idle()
	for n := range isIdle {
		// The box has taken back its side of a conflict.
		r.live.behind = r.live.behind || n.upper.Kind != fsx.Directory && isLeaf(n.host.Kind) && n.host != n.base.Stat
	}
	return t.save()
}

// Refresh brings what the host has done into the box, and records bases as Note does.
func (r *Run) Refresh(m Mount, news News) error {
	l := &r.live
	l.hear(news)
	l.foreign = m.Foreign()
	if news.Edited {
		// A note would outlive its entry, since the box does not keep them.
		if err := r.store.restoreModes(); err != nil {
			return err
		}
	}
	if err := m.Forget(); err != nil {
		return err
	}
	doubtful := slices.Concat(news.Paths, l.lapsed, slices.Collect(maps.Keys(l.stale)))
	l.lapsed = nil
	if news.Vague {
		doubtful = append(doubtful, r.snapshot.namesIn(news.Paths)...)
	}
	if news.Edited {
		doubtful = append(doubtful, l.known...)
	}
	slices.Sort(doubtful)
	doubtful = slices.Compact(doubtful)

	// In this order, what the box touches meanwhile is either found to be
	// stale, or gets its base from before the news.
	stale, err := r.findStale(m.View(), doubtful)
	if err != nil {
		return err
	}
	t, err := r.look(m)
	if err != nil {
		return err
	}
	defer func() { t.Close() }()
	if l.behind = false; t.hasWork(stale, news.Edited) {
		// Where the box cannot be paused, its files stay as they are, which is safe.
		if l.behind = m.Pause() != nil; !l.behind {
			if err := t.tend(stale); err != nil {
				return err
			}
			if stale, err = r.findStale(m.View(), doubtful); err != nil {
				return err
			}
		}
	}
	t.relist(append(doubtful, t.shedPaths...))
	l.remember(stale, r.start)
	if err := t.save(); err != nil {
		return err
	}
	return errors.Join(ignoreMissing(os.Remove(r.store.file(ignoredMark))), r.advance(news.Until))
}

func (l *liveState) hear(news News) {
	if l.news == nil {
		l.news = map[string]bool{}
	}
	l.vague = l.vague || news.Vague
	for _, p := range news.Paths {
		l.news[p] = l.news[p] || !news.Vague
	}
}

func (l *liveState) remember(stale []staleName, start int64) {
	was := l.stale
	l.stale = map[string]int64{}
	for _, name := range stale {
		if name.covered {
			continue
		}
		if l.stale[name.path] = was[name.path]; was[name.path] == 0 {
			l.stale[name.path] = start
		}
	}
}

// advance moves the start forward.
func (r *Run) advance(to int64) error {
	if to <= r.start {
		return nil
	}
	l := &r.live
	if r.start = to; l.vague || !r.snapshot.advance(to, slices.Sorted(maps.Keys(l.news))) {
		r.snapshot.stop()
		r.snapshot.release()
		r.snapshot = startSnapshot(r.store.cfg, to)
	}
	l.news, l.vague = nil, false
	return r.mark()
}

// Hide adds paths that have been masked since the run began.
func (r *Run) Hide(paths []string) error {
	r.hidden = append(r.hidden, paths...)
	return r.mark()
}

// tender works on a mounted upper directory.
type tender struct {
	*Set
	run       *Run
	mount     Mount
	view      *fsx.Tree
	next      ledger
	bases     *pack
	shedPaths []string
}

// look scans the upper directory, and works out the records of all that is there.
func (r *Run) look(m Mount) (*tender, error) {
	set, err := r.store.scan(r, false, Options{Ignored: m != nil && r.store.has(ignoredMark)})
	if err != nil {
		return nil, err
	}
	set.Live = true
	t := &tender{Set: set, run: r, mount: m, next: set.nextLedger(r), bases: &pack{dir: r.store.file("bases")}}
	if m != nil {
		t.view = fsx.NewTree(m.View())
	}
	l := &r.live
	unmerged := map[string]bool{}
	l.known = l.known[:0]
	for _, n := range set.nodes {
		l.known = append(l.known, n.path)
		if n.upper.Kind != fsx.Directory {
			continue
		}
		if n.host.Kind != fsx.Directory || n.base.Kind != fsx.Directory || l.unmerged[n.path] {
			unmerged[n.path] = true
		}
		if rec := t.next.records[n.path]; rec != nil && !n.skipped {
			rec.Covered = n.hides || n.opaque
		}
	}
	l.unmerged = unmerged
	t.keepUnseen()
	for p, was := range set.ledger.records {
		if was.Based && t.next.records[p] == nil {
			if host, _ := set.host.Lstat(p); host.Kind != fsx.Absent {
				l.lapsed = append(l.lapsed, p)
			}
		}
	}
	return t, nil
}

// keepUnseen keeps the records below directories that the box has closed to us.
func (t *tender) keepUnseen() {
	for _, n := range t.nodes {
		rec := t.next.records[n.path]
		if n.refused == "" || n.upper.Kind != fsx.Directory || rec == nil {
			continue
		}
		rec.Since, rec.Covered = max(n.since, 1), n.old.Covered
		for p, old := range t.ledger.records {
			if t.next.records[p] == nil && within(p, n.path) {
				t.next.records[p] = old
			}
		}
	}
}

// Close releases the trees. An open directory would be a name in use.
func (t *tender) Close() {
	if t.Set.Close(); t.view != nil {
		t.view.Reset()
	}
}

// save writes the records. A path that the box sees as it once was keeps the
// start of that time, so that the host's later version is not taken for its base.
func (t *tender) save() error {
	t.bases.close()
	t.bases = &pack{dir: t.bases.dir}
	for p, since := range t.run.live.stale {
		rec := t.next.records[p]
		if rec == nil {
			t.next.records[p] = &record{Path: stored.Path(p), Since: since}
		} else if rec.Dir && rec.Since == 0 {
			rec.Since = since
		}
	}
	if t.next.equal(t.ledger) {
		return nil
	}
	if err := t.next.write(t.store.file("ledger")); err != nil {
		return err
	}
	t.store.sweepPacks(t.next)
	return nil
}

// tend does, in a paused box, what forgetting cannot. It starts with a new look.
func (t *tender) tend(stale []staleName) error {
	// The first look may have found bases that the host has overwritten by now.
	if err := t.save(); err != nil {
		return err
	}
	again, err := t.run.look(t.mount)
	if err != nil {
		return err
	}
	t.Close()
	*t = *again
	if err := t.forget(); err != nil {
		return err
	}
	t.confirmUnmerged(stale)
	if err := t.shed(); err != nil {
		return err
	}
	t.catchUp()
	t.mend(stale)
	return errors.Join(t.sealUnmerged(), t.forget())
}

func (t *tender) forget() error {
	t.view.Reset()
	t.upper.Reset()
	return t.mount.Forget()
}

// isHidden reports whether the box sees something else at p. Replacing that
// would take a mask away.
func (r *Run) isHidden(p string) bool {
	holds := func(dir string) bool { return within(p, dir) }
	return slices.ContainsFunc(r.hidden, holds) || slices.ContainsFunc(r.live.foreign, holds)
}

// above yields the directories that hold p, nearest first, without the top.
func above(p string) func(func(string) bool) {
	return func(yield func(string) bool) {
		for dir := path.Dir(p); dir != "." && yield(dir); {
			dir = path.Dir(dir)
		}
	}
}
