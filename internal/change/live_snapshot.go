package change

import (
	"maps"
	"path"
	"slices"

	"cordon/internal/fsx"
)

// maxLater is how many paths a snapshot takes in before a new walk is cheaper.
const maxLater = 5000

// laterEntry is what a path held at a later start than that of the walk.
type laterEntry struct {
	startEntry
	content []byte
	known   bool
}

// advance brings the snapshot to a later start, given all that the host has
// changed meanwhile. It reports false if that takes a new walk.
func (s *snapshot) advance(start int64, changed []string) bool {
	top, err := fsx.Open(s.cfg.Project)
	if err != nil {
		return false
	}
	t := trees{upper: fsx.NewTree(nil), host: fsx.NewTree(top)}
	defer t.close()
	ignores := ignorer{trees: t, repo: s.cfg.Repo}
	if s.later == nil {
		s.later = map[string]laterEntry{}
	}
	for _, p := range changed {
		if within(p, ".git") {
			continue
		}
		st, err := t.host.Lstat(p)
		was, _, _ := s.find(p)
		if _, tracked := s.index.Lookup(p); !tracked && !s.index.HasDir(p) && was.kind != fsx.Directory && ignores.ignored(p, st.Kind == fsx.Directory) {
			if ignores.ignored(path.Dir(p), true) {
				continue // the walk does not go there either
			}
			err = ErrNoBase
		}
		if was.kind == fsx.Directory && was.ino != st.Ino || len(s.later) >= maxLater || s.laterBytes > snapshotBudget {
			return false
		}
		e := laterEntry{startEntry: startEntry{ino: st.Ino, mode: uint16(st.Perm()), kind: st.Kind}}
		switch {
		case err != nil:
		case st.Kind == fsx.Absent, st.Kind == fsx.Directory:
			e.known = true
		case isLeaf(st.Kind) && predates(st, start):
			e.content, err = readSmall(t.host, p)
			after, _ := t.host.Lstat(p)
			e.known = err == nil && after == st
		}
		s.laterBytes += len(e.content) - len(s.later[p].content)
		s.later[p] = e
	}
	return true
}

// namesIn returns what the top, and those of paths that were directories, are
// known to have held.
func (s *snapshot) namesIn(paths []string) (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, dir := range append([]string{"."}, paths...) {
		for _, e := range s.listings[dir].entries {
			names = append(names, join(dir, e.name))
		}
	}
	return slices.AppendSeq(names, maps.Keys(s.later))
}
