package change

import (
	"errors"
	"slices"

	"cordon/internal/change/merge"
	"cordon/internal/change/stored"
	"cordon/internal/change/txn"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/text"
)

// Selection is what a reviewer has accepted, by path. Unlike Options.Paths it
// takes in nothing below a path, and nothing that a path needs.
type Selection map[string]Part

// Part is how much of a change is accepted. Its zero value means all of it.
type Part struct {
	// Partial says that only some of a file's edits are, and Content is its
	// base with those. The other edits, and a new mode, stay pending.
	Partial bool
	Content []byte
}

// Divisible reports whether a change can be applied in part.
func (c *Change) Divisible() bool {
	return c.Old.Kind == fsx.File && c.New.Kind == fsx.File && max(c.Old.Size, c.New.Size) <= keepLimit
}

// Check says why a selection could not be applied just as it is, or returns nil.
func (set *Set) Check(sel Selection) error {
	found := 0
	for _, c := range set.all {
		part, accepted := sel[c.Path]
		switch {
		case !accepted:
		case c.Refused:
			return fault.New("%s cannot be applied: %s", text.Shell(c.Path), c.Reason)
		case part.Partial && (!c.Divisible() || len(part.Content) > 2*keepLimit):
			return fault.New("%s cannot be applied in part", text.Shell(c.Path))
		default:
			found++
		}
		for n := c.node.parent; n != nil; n = n.parent {
			_, above := sel[n.path]
			switch {
			case n.change == nil || above == accepted:
			case accepted && n.kind() == fsx.Directory && n.host.Kind != fsx.Directory:
				return errNeeds(c.Path, n.path)
			case above && isLeaf(n.kind()):
				return errNeeds(n.path, c.Path)
			}
		}
	}
	if found < len(sel) {
		return fault.New("an accepted path is no longer pending")
	}
	return nil
}

func errNeeds(path, other string) error {
	return fault.New("%s cannot be applied without %s", text.Shell(path), text.Shell(other))
}

// SelectionPlan is a Plan for a Selection.
type SelectionPlan struct {
	*Plan
	sel Selection
}

// ApplySelection plans to bring exactly sel into the project, held paths too.
// opts are those of the set from which it was made.
func (s *Store) ApplySelection(opts Options, sel Selection) (*SelectionPlan, error) {
	p, err := s.plan("apply", opts)
	if err != nil {
		return nil, err
	}
	if err := p.Set.Check(sel); err != nil {
		p.Close()
		return nil, err
	}
	for _, c := range p.Set.Changes {
		part, accepted := sel[c.Path]
		p.partial = p.partial || part.Partial
		if c.node.picked = accepted && !part.Partial; accepted && c.Conflict != "" {
			p.Conflicts = append(p.Conflicts, c)
		}
	}
	p.choose(func(*node) bool { return false })
	p.Chosen = slices.DeleteFunc(slices.Clone(p.Set.all), func(c *Change) bool {
		_, accepted := sel[c.Path]
		return !accepted
	})
	return &SelectionPlan{p, sel}, nil
}

// Commit carries the plan out, wholly or not at all. A file that is applied in
// part stays in the box as it is, and what was accepted becomes its base.
func (p *SelectionPlan) Commit() error {
	if len(p.Conflicts) > 0 || len(p.Chosen) == 0 {
		return p.Plan.Commit()
	}
	set := p.Set
	edits := set.applyEdits()
	bases := &pack{dir: set.store.file("bases")}
	var err error
	for _, c := range p.Chosen {
		part, n := p.sel[c.Path], c.node
		if !part.Partial {
			continue
		}
		r := n.record()
		r.Base, r.Differs = base{Stat: fsx.Stat{Kind: fsx.File, Mode: n.base.Mode, Size: int64(len(part.Content))}}, 0
		bases.keep(&r.Base, part.Content)
		set.ledger.records[n.path] = r
		p.parts = append(p.parts, []byte(r.Base.Sum+n.path))
		n.picked, n.picks = true, 1 // an undo must know of it, yet it is not spent
		edit, editErr := set.partEdit(n, part.Content)
		edits, err = append(edits, edit), errors.Join(err, editErr)
	}
	if bases.close(); err != nil {
		return err
	}
	return p.commit(edits)
}

// partEdit gives the host content, merged with its own changes if it has any.
func (set *Set) partEdit(n *node, content []byte) (*txn.Edit, error) {
	if n.merges {
		changed := &ChangedError{Paths: []string{n.path}}
		was := set.baseContent(n)
		if was == nil {
			return nil, changed
		}
		defer was.Close()
		old, err := was.ReadAll()
		theirs, hostErr := readSmall(set.host, n.path)
		if err := errors.Join(err, hostErr); err != nil {
			return nil, err
		}
		var clean bool
		if content, clean = merge.Merge(old, content, theirs); !clean {
			return nil, changed
		}
	}
	return &txn.Edit{
		Side: txn.Host, Path: stored.Path(n.path), Old: n.host, Owned: true,
		New:    fsx.Stat{Kind: fsx.File, Mode: n.host.Perm(), UID: n.host.UID, GID: n.host.GID},
		Source: func() (*fsx.Content, error) { return fsx.Bytes(content), nil },
	}, nil
}
