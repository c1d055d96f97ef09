package txn

import (
	"errors"
	"io/fs"
	"path"
	"slices"

	"cordon/internal/change/stored"
	"cordon/internal/fsx"
)

// Inverse returns the edits that take back the previous transaction, or a
// ChangedError for the paths that have changed since. A directory that the
// transaction made is spared if something else has been put in it. Each
// extra edit is added unless its path has one.
func (p Place) Inverse(extra ...*Edit) ([]*Edit, error) {
	_, done, err := readEdits(p.Previous + "/done")
	if err != nil {
		return nil, err
	}
	var edits []*Edit
	var changed []string
	leaving := removals(extra, done) // entries that go from each directory
	for i, e := range slices.Backward(done) {
		back, ok, err := p.invert(e, leaving[key{e.Side, e.path()}])
		switch {
		case err != nil:
			return nil, err
		case !ok:
			changed = append(changed, e.path())
		case back != nil:
			if back.moved(back.New) {
				back.From = i + 1
			}
			if back.New.Kind == fsx.Absent {
				leaving[key{e.Side, path.Dir(e.path())}]++
			}
			edits = append(edits, back)
		}
	}
	if changed == nil {
		edits, changed = p.addParents(edits, extra)
	}
	if changed != nil {
		slices.Sort(changed)
		return nil, &ChangedError{slices.Compact(changed)}
	}
	return edits, nil
}

// removals counts, by directory, what the extra edits remove at paths of their own.
func removals(extra, done []*Edit) map[key]int {
	counts, seen := map[key]int{}, map[key]bool{}
	for _, e := range done {
		seen[key{e.Side, e.path()}] = true
	}
	for _, e := range extra {
		if k := (key{e.Side, e.path()}); !seen[k] && e.New.Kind == fsx.Absent {
			seen[k] = true
			counts[key{e.Side, path.Dir(e.path())}]++
		}
	}
	return counts
}

// invert returns the opposite of e, or nil if there is nothing to do.
func (p Place) invert(e *Edit, leaving int) (back *Edit, ok bool, err error) {
	tree := p.Trees[e.Side]
	back = &Edit{Side: e.Side, Path: e.Path, Old: e.New, New: e.Old, Owned: true, Whole: e.Whole}
	dir, name, err := tree.Parent(e.path())
	var now fsx.Stat
	if err == nil {
		now, err = dir.Lstat(name)
	}
	if errors.Is(err, fs.ErrPermission) {
		return back, true, nil // the transaction checks it, once it has opened the way
	} else if err != nil {
		return nil, false, err
	}
	back.Old = now
	wasDir := e.Old.Kind == fsx.Directory && !e.Whole
	switch {
	case wasDir && now.Kind == fsx.Directory:
		if !e.inPlace() || e.Old.Mode == e.New.Mode {
			return nil, true, nil
		}
		return back, now.Mode == e.New.Mode, nil
	case now.Kind == fsx.Absent && e.New.Kind == fsx.Directory:
		if e.Old.Kind == fsx.Absent || wasDir && e.Old.Mode == e.New.Mode {
			return nil, true, nil
		}
		return back, true, nil
	case e.Side == Upper && e.New.Kind == fsx.Absent && Mirrors(p.Trees[Upper], p.Trees[Host], e.path()):
		// A live box has been given a copy of the host's file.
	case !e.holdsNew(dir, name, now):
		return nil, false, nil
	case now.Kind == fsx.Directory:
		if entries, err := tree.List(e.path()); err == nil && len(entries) > leaving {
			return nil, e.Old.Kind == fsx.Absent, nil
		}
	}
	return back, true, nil
}

// Mirrors reports whether two trees have the same file or link at a path.
func Mirrors(a, b *fsx.Tree, path string) bool {
	var stats [2]fsx.Stat
	var contents [2]*fsx.Content
	for i, tree := range []*fsx.Tree{a, b} {
		stats[i], _ = tree.Lstat(path)
		if contents[i], _ = tree.Open(path); contents[i] == nil {
			return false
		}
		defer contents[i].Close()
	}
	same, _ := contents[0].Equal(contents[1])
	return same && stats[0].Kind == stats[1].Kind && stats[0].Perm() == stats[1].Perm()
}

// addParents adds edits for the directories that have gone since.
func (p Place) addParents(edits, extra []*Edit) (all []*Edit, changed []string) {
	known := map[key]bool{}
	for _, e := range edits {
		known[key{e.Side, e.path()}] = true
	}
	for _, e := range extra {
		if k := (key{e.Side, e.path()}); !known[k] {
			known[k], edits = true, append(edits, e)
		}
	}
	for i := 0; i < len(edits); i++ {
		e := edits[i]
		dir := key{e.Side, path.Dir(e.path())}
		if e.New.Kind == fsx.Absent || known[dir] {
			continue
		}
		known[dir] = true
		switch now, err := p.Trees[e.Side].Lstat(dir.path); {
		case err != nil || now.Kind == fsx.Directory:
		case now.Kind != fsx.Absent:
			changed = append(changed, dir.path)
		default:
			like, _ := p.Trees[Host].Lstat(dir.path)
			if like.Kind != fsx.Directory {
				like = fsx.Stat{Kind: fsx.Directory, Mode: 0o755, UID: e.New.UID, GID: e.New.GID}
			}
			edits = append(edits, &Edit{Side: e.Side, Path: stored.Path(dir.path), New: like, Owned: true})
		}
	}
	return edits, changed
}
