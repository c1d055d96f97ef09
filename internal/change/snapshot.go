package change

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/fsx"
	"cordon/internal/git"
)

const (
	// snapshotDelay lets a short run end before the walk has cost anything.
	snapshotDelay = 15 * time.Millisecond
	// snapshotBudget bounds the copies of files that git cannot supply.
	snapshotBudget = 32 << 20
	// Untracked files get half of that, so that they cannot crowd out the
	// user's uncommitted edits, and there are limits of their own.
	untrackedLimit = 1 << 20
	untrackedCount = 20_000
)

// snapshot learns in the background what the project held when a run began.
// It supplies the base of a path that the host changes during the run.
type snapshot struct {
	cfg     Config
	start   int64
	index   *git.Index
	timer   *time.Timer
	stopped atomic.Bool
	walked  chan struct{}

	mu       sync.Mutex
	listings map[string]listing // by directory, "." for the top

	bytes, untracked int64 // spent by the walk

	later      map[string]laterEntry // see advance
	laterBytes int
}

type listing struct {
	exact   bool // the host had not added or removed a name since the start
	entries []startEntry
	copies  map[string][]byte
}

type startEntry struct {
	name  string
	ino   uint64
	mode  uint16
	kind  fsx.Kind // Absent if what the entry was at the start is not known
	clean bool     // git has its content
}

func startSnapshot(cfg Config, start int64) *snapshot {
	s := &snapshot{cfg: cfg, start: start, index: openIndex(cfg.Repo), walked: make(chan struct{})}
	s.timer = time.AfterFunc(snapshotDelay, func() {
		defer close(s.walked)
		if top, err := fsx.Open(cfg.Project); err == nil {
			defer top.Close()
			s.walk(top, ".", rules{ignore: git.Excludes(cfg.Repo)})
		}
	})
	return s
}

// openIndex returns nil, an empty index, if there is none to be had.
func openIndex(repo *git.Repo) *git.Index {
	if repo == nil {
		return nil
	}
	index, _ := repo.OpenIndex()
	return index
}

// stop ends the walk without waiting for it.
func (s *snapshot) stop() {
	if s != nil && !s.stopped.Swap(true) && s.timer.Stop() {
		close(s.walked)
	}
}

func (s *snapshot) release() {
	if s != nil {
		go func() {
			<-s.walked
			_ = s.index.Close() // it was only read
		}()
	}
}

// walk gives up silently on what it cannot read: that base stays unknown.
func (s *snapshot) walk(dir *fsx.Dir, at string, r rules) {
	entries, err := dir.List()
	self, _ := dir.Lstat(".")
	if err != nil || strings.Count(at, "/") >= maxDepth {
		return
	}
	r = r.enter(at, nil, dir)
	l := listing{exact: predates(self, s.start), entries: make([]startEntry, len(entries)), copies: map[string][]byte{}}
	for i, e := range entries {
		if s.stopped.Load() {
			return
		}
		l.entries[i] = s.inspect(dir, join(at, e.Name), e, r, l.copies)
	}
	s.mu.Lock()
	if s.listings == nil {
		s.listings = map[string]listing{}
	}
	s.listings[at] = l
	s.mu.Unlock()
	for _, e := range entries {
		p := join(at, e.Name)
		if !e.IsDir || e.Name == ".git" || s.stopped.Load() {
			continue
		}
		inner := r.at(p, true)
		if (inner.ignored || s.untracked >= untrackedCount) && !s.index.HasDir(p) {
			continue
		}
		if sub, _ := dir.Sub(e.Name); sub != nil {
			s.walk(sub, p, inner)
			sub.Close()
		}
	}
}

func (s *snapshot) inspect(dir *fsx.Dir, p string, e fsx.Entry, r rules, copies map[string][]byte) startEntry {
	unknown := startEntry{name: e.Name}
	entry, tracked := s.index.Lookup(p)
	limit := min(keepLimit, snapshotBudget-s.bytes)
	if !tracked && !e.IsDir {
		if s.untracked >= untrackedCount || r.at(p, false).ignored {
			return unknown
		}
		s.untracked++
		limit = min(untrackedLimit, snapshotBudget/2-s.bytes)
	}
	st, err := dir.Lstat(e.Name)
	if err != nil || !predates(st, s.start) {
		return unknown
	}
	known := startEntry{name: e.Name, ino: st.Ino, mode: uint16(st.Perm()), kind: st.Kind}
	known.clean = tracked && isLeaf(st.Kind) && matches(entry, st) && entry.Mtime.Before(s.index.Written())
	if known.clean || st.Kind == fsx.Directory {
		return known
	}
	if !isLeaf(st.Kind) || st.Size > limit {
		return unknown
	}
	content, err := dir.ReadFile(e.Name, limit)
	if after, _ := dir.Lstat(e.Name); err != nil || after != st {
		return unknown
	}
	s.bytes += st.Size
	copies[e.Name] = content
	return known
}

// matches reports whether git's index vouches for the content of a file.
func matches(e git.Entry, st fsx.Stat) bool {
	return e.Stage == 0 && !e.IntentToAdd && e.Ino == uint32(st.Ino) && int64(e.Size) == st.Size &&
		e.Mtime.UnixNano() == st.Mtime && e.Ctime.UnixNano() == st.Ctime
}

// find returns what was at p when the run began, if the walk learnt that.
func (s *snapshot) find(p string) (e startEntry, saved []byte, ok bool) {
	if s == nil {
		return e, nil, false
	}
	if later, ok := s.later[p]; ok {
		return later.startEntry, later.content, later.known
	}
	s.mu.Lock()
	l := s.listings[path.Dir(p)]
	s.mu.Unlock()
	i, found := slices.BinarySearchFunc(l.entries, path.Base(p), func(e startEntry, name string) int {
		return strings.Compare(e.name, name)
	})
	if !found {
		return e, nil, l.exact
	}
	e = l.entries[i]
	return e, l.copies[e.name], e.kind != fsx.Absent
}

// checkedOut returns the content that a clean file had, or nil. Git stores it
// after conversion, which the size gives away. Line endings can be put back; a
// filter's work cannot.
func (s *snapshot) checkedOut(p string) []byte {
	entry, _ := s.index.Lookup(p)
	blob, err := s.cfg.Repo.Blob(entry.ID, keepLimit)
	if err != nil {
		return nil
	}
	if len(blob) != int(entry.Size) && !bytes.Contains(blob, []byte("\r")) {
		blob = bytes.ReplaceAll(blob, []byte("\n"), []byte("\r\n"))
	}
	if len(blob) != int(entry.Size) {
		return nil
	}
	return append([]byte{}, blob...)
}
