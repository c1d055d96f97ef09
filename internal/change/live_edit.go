package change

import (
	"errors"
	"slices"

	"cordon/internal/change/stored"
	"cordon/internal/change/txn"
	"cordon/internal/fsx"
)

// An apply on a live box leaves the upper directory alone: what it gives the
// host becomes the base, and the refresh that follows sheds what it can. So a
// file that the box has open stays its own, and later writes are new changes.

// Live returns the store as it is while the keeper of a live box tends its run.
// To change anything it needs view, the top of the paused box's mount.
func (s *Store) Live(view *fsx.Dir) *Store { return &Store{cfg: s.cfg, live: true, view: view} }

// IsLive reports whether the store came from Live.
func (s *Store) IsLive() bool { return s.live }

// Settled reports whether the bases are all recorded, as they are between runs
// and once the keeper of a live box has been asked.
func (set *Set) Settled() bool { return !set.Live || set.store.live }

// openSteady returns a copy of the box's side of a change, which the box cannot
// alter. It notes if that is not what was read before.
func (set *Set) openSteady(c *Change) (steady *fsx.Content, err error) {
	content, err := set.upper.Open(c.Path)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	if content.Size > keepLimit {
		steady, err = content.Clone(set.store.cfg.Dir)
	} else {
		var data []byte
		data, err = content.ReadAll()
		steady = fsx.Bytes(data)
	}
	if err != nil {
		return nil, err
	}
	sum, err := steady.Sum()
	if err != nil {
		steady.Close()
		return nil, err
	}
	if c.moved = c.moved || c.sum != "" && c.sum != sum; c.sum == "" {
		c.sum = sum
	}
	return steady, nil
}

// source opens what an apply writes, which must be what its digest covers.
func (set *Set) source(n *node) (*fsx.Content, error) {
	if !set.store.live {
		return set.upper.Open(n.path)
	}
	content, err := set.openSteady(n.change)
	if err == nil && n.change.moved {
		content.Close()
		return nil, &ChangedError{Paths: []string{n.path}}
	}
	return content, err
}

// appliedRecord is the record of a file that stays in the box after an apply.
func (set *Set) appliedRecord(n *node, bases *pack) (*record, error) {
	r := &record{Path: stored.Path(n.path), Based: true}
	r.Base = base{Stat: fsx.Stat{Kind: n.kind(), Mode: n.perm(), Size: n.upper.Size}, Sum: n.change.sum}
	if n.upper.Size > keepLimit || bases.size > keepBudget {
		return r, nil
	}
	content, err := set.source(n)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data, err := content.ReadAll()
	bases.keep(&r.Base, data)
	return r, err
}

// spares reports whether a live box keeps an entry that is spent. The kernel
// cannot do without a directory that it has cached, and any other entry that
// was not asked for may be in use.
func (set *Set) spares(n *node) bool {
	if n.upper.Kind == fsx.Directory {
		return set.store.live && (n.host.Kind == fsx.Absent || n.host.Kind == fsx.Directory)
	}
	return set.store.live && !n.picked && n.picks == 0
}

// removeEmptied removes, through the mount, the directories that only the box
// had and that a discard has emptied. One that stays shows as a change.
func (set *Set) removeEmptied() {
	view := fsx.NewTree(set.store.view)
	defer view.Reset()
	for _, n := range slices.Backward(set.nodes) {
		if n.upper.Kind == fsx.Directory && n.host.Kind == fsx.Absent && !n.removed && (n.picked || n.picks > 0) && n.spent() {
			_ = view.At(n.path, (*fsx.Dir).Rmdir)
		}
	}
}

// ignoredMark, in the store, has the next refresh look through the ignored paths too.
const ignoredMark = "shed-ignored"

func (p *Plan) markIgnored() error {
	if !p.Set.store.live || !slices.ContainsFunc(p.Chosen, func(c *Change) bool { return c.Ignored }) {
		return nil
	}
	return fsx.ReplaceUnsynced(p.Set.store.file(ignoredMark), nil, 0o600)
}

// loosen readies a live box for edits that are made beneath its mount.
func (s *Store) loosen(t trees, edits []*txn.Edit) error {
	view := fsx.NewTree(s.view)
	defer view.Reset()
	if err := s.refuseInUse(t, edits); err != nil {
		return err
	}
	for _, e := range edits {
		if e.Side != txn.Upper {
			continue
		}
		p := string(e.Path)
		seen, _ := view.Lstat(p)
		if e.Old.Kind == fsx.Absent && e.New.Kind == fsx.Directory && !e.Whole && seen.Kind == fsx.Directory {
			// A directory that is in use gets its upper half only from the kernel.
			if view.Chmod(p, seen.Mode) == nil {
				e.Old, _ = t.upper.Lstat(p)
			}
		}
	}
	return nil
}

// stayed returns what an undo must put back at n's path, should a refresh have
// shed it by then.
func (n *node) stayed() fsx.Stat {
	switch {
	case n.removed, n.upper.Kind == fsx.Absent && n.parent.upper.Kind != fsx.Directory:
		return fsx.Stat{}
	case n.kind() == fsx.Absent:
		return fsx.Stat{Kind: fsx.Whiteout}
	case !n.picked && n.host.Kind == fsx.Directory, isLeaf(n.kind()) && (!n.picked || !n.spent()):
		return fsx.Stat{}
	}
	return fsx.Stat{Kind: n.kind(), Mode: n.perm(), UID: n.upper.UID, GID: n.upper.GID}
}

// unshed returns the edits that give the box back what it has shed since the
// last transaction. The content is the host's, which the undo checks to be
// still what was applied.
func unshed(t trees, items []*undoItem) (edits []*txn.Edit) {
	leaves := map[string]bool{}
	for _, item := range items {
		p := string(item.Path)
		own, covered := shadow(t.upper, p)
		if covered && item.Stayed.Kind == fsx.Whiteout {
			copies, _ := dropCopies(t, p)
			edits = append(edits, copies...)
		}
		if own || covered && item.Stayed.Kind == fsx.Whiteout || slices.ContainsFunc(slices.Collect(above(p)), func(dir string) bool { return leaves[dir] }) {
			continue
		}
		leaves[p] = item.Stayed.Kind != fsx.Directory
		edits = append(edits, &txn.Edit{
			Side: txn.Upper, Path: item.Path, New: item.Stayed, Owned: item.Stayed.Kind != fsx.Whiteout,
			Source: func() (*fsx.Content, error) { return t.host.Open(p) },
		})
	}
	return edits
}

// AsShown reports whether the accepted changes are still those of an earlier
// set. If the box is or was live the others may have moved on, and otherwise not.
func (p *SelectionPlan) AsShown(shown *Set) (bool, error) {
	if !shown.store.live && !p.Set.store.live {
		digest, err := shown.Digest()
		if !shown.Stable() {
			return false, nil
		} else if err != nil {
			return false, err
		}
		return p.Matches(digest)
	}
	accepted := slices.DeleteFunc(slices.Clone(shown.Changes), func(c *Change) bool {
		_, ok := p.sel[c.Path]
		return !ok
	})
	if !shown.unmoved(accepted) {
		return false, nil
	}
	was, err := shown.digest(accepted, nil)
	now, nowErr := p.Set.digest(p.Chosen, nil)
	err = errors.Join(err, nowErr)
	return err == nil && was == now, err
}
