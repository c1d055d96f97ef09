package change

import (
	"path"
	"slices"

	"cordon/internal/change/stored"
	"cordon/internal/fsx"
)

// settle records the bases of new paths and tidies the upper directory. Each
// step can be repeated, and none changes what is pending, so after a crash it
// is simply done again.
func (s *Store) settle(run *Run, ignored bool) (*Set, error) {
	if top, err := fsx.Lstat(s.Upper()); err == nil && top.Mode&0o700 != 0o700 {
		if err := fsx.Chmod(s.Upper(), 0o700); err != nil {
			return nil, err
		}
	}
	set, err := s.scan(run, true, Options{Ignored: ignored})
	if err != nil {
		return nil, err
	}
	defer set.Close()
	if err := set.flatten(); err != nil {
		return nil, err
	}
	if err := set.prune(); err != nil {
		return nil, err
	}
	next := set.nextLedger(run)
	if next.equal(set.ledger) {
		return set, nil
	}
	if err := next.write(s.file("ledger")); err != nil {
		return nil, err
	}
	s.sweepPacks(next)
	return set, nil
}

// flatten turns opaque directories into plain ones with a whiteout for each
// thing that the box deleted. What the host adds there then shows through, and
// each deletion can be applied or discarded by itself.
func (set *Set) flatten() error {
	for _, n := range set.nodes {
		if !n.parent.hides || n.parent.upper.Kind != fsx.Directory {
			continue
		}
		err := set.upper.At(n.path, func(dir *fsx.Dir, name string) error {
			switch {
			case n.upper.Kind == fsx.Absent && (n.pending() || n.skipped):
				n.upper.Kind = fsx.Whiteout
				n.parent.entries++
				return dir.MakeWhiteout(name)
			case n.upper.Kind == fsx.Directory && (n.skipped || n.refused != ""):
				return dir.SetOpaque(name) // it was so through its parent
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, n := range slices.Backward(set.nodes) {
		if n.opaque && !n.unreadable {
			if err := set.upper.At(n.path+"/.", func(dir *fsx.Dir, _ string) error { return dir.ClearOpaque() }); err != nil {
				return err
			}
		}
	}
	return nil
}

// prune removes the upper entries that change nothing, so that the box follows
// the host there again.
func (set *Set) prune() error {
	for _, n := range slices.Backward(set.nodes) {
		var err error
		switch {
		case n.upper.Kind == fsx.Absent || n.skipped || n.unreadable:
		case n.masked || !n.pending() && n.entries == 0:
			err = set.upper.At(n.path, (*fsx.Dir).RemoveAll)
			n.upper = fsx.Stat{}
			n.parent.entries--
		case n.upper.Kind == fsx.Directory && n.host.Kind == fsx.Directory && !n.differs:
			n.base = base{Stat: n.host}
			if n.perm() != n.host.Perm() {
				if err = set.store.noteMode(n.path, n.host.Mode); err == nil {
					err = set.upper.Chmod(n.path, n.host.Mode|access(fsx.Directory))
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// nextLedger returns the records of what is left, and keeps the new bases.
func (set *Set) nextLedger(run *Run) ledger {
	next := ledger{records: make(map[string]*record, len(set.nodes))}
	if set.overflow || set.ledger.Overflow != 0 && run == nil {
		if next.Overflow = set.ledger.Overflow; next.Overflow == 0 && run != nil {
			next.Overflow = run.start
		}
	}
	p := &pack{dir: set.store.file("bases")}
	defer p.close()
	for _, n := range set.nodes {
		// It has no entry of its own, but one above it says that it is deleted.
		covered := n.parent.hides && (n.parent.upper.Kind != fsx.Directory || set.Live) && next.records[n.parent.path] != nil &&
			(n.pending() || n.skipped)
		switch {
		case n.masked, n.upper.Kind == fsx.Absent && !covered:
		case n.ignored && n.parent.ignored, n.parent.unreadable:
			// The Since of a record above stands for it.
		case n.ignored:
			r := *n.old
			r.Path, r.Since = stored.Path(n.path), max(n.since, 1)
			next.records[n.path] = &r
		default:
			if !n.old.Based {
				set.keepBase(n, p)
			}
			r := n.record()
			if n.unreadable {
				r.Since = max(n.since, 1)
			}
			next.records[n.path] = r
		}
	}
	// A pending path that has become ignored keeps its base.
	for at, r := range set.ledger.records {
		for dir := at; next.records[at] == nil && r.Based && dir != "."; dir = path.Dir(dir) {
			if above := next.records[dir]; above != nil && above.Since != 0 {
				next.records[at] = r
			}
		}
	}
	return next
}

func (set *Set) keepBase(n *node, p *pack) {
	if !isLeaf(n.base.Kind) || n.base.Size > keepLimit || n.saved == nil && p.size+n.base.Size > keepBudget {
		return
	}
	content := n.saved
	if content == nil {
		var err error
		content, err = readSmall(set.host, n.path)
		if after, _ := set.host.Lstat(n.path); err != nil || after != n.base.Stat {
			return
		}
	}
	p.keep(&n.base, content)
}
