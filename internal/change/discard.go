package change

import (
	"slices"

	"cordon/internal/change/txn"
	"cordon/internal/fsx"
)

// Discard plans to drop changes from the box, held ones included. Dropping them
// all takes along what only the box's own .gitignore files ignore, which would
// otherwise turn up as pending.
func (s *Store) Discard(opts Options) (*Plan, error) {
	opts.exposed = len(opts.Paths) == 0 || slices.Contains(opts.Paths, ".")
	p, err := s.plan("discard", opts)
	if err != nil {
		return nil, err
	}
	for _, c := range p.Set.Changes {
		c.node.picked = true
	}
	// A deleted file cannot come back while another stands where its directory was.
	p.choose(func(n *node) bool { return n.kind() != fsx.Directory })
	return p, nil
}

// discardEdits returns the edits that make the box see the host's version of
// the picked changes.
func (set *Set) discardEdits() (edits []*txn.Edit) {
	done := map[*node]bool{}
	for _, n := range set.nodes {
		isDir := n.upper.Kind == fsx.Directory
		var e *txn.Edit
		switch {
		case done[n.parent] && n.parent.removed:
			n.removed = true
		case isDir && n.picked && (n.refused != "" || n.host.Kind != fsx.Directory && n.entries > 0):
			// It hides the host's file, so even what is ignored in it must go.
			e, n.removed = n.upperEdit(fsx.Stat{}), true
			e.Whole = true
			n.parent.entries--
		case !isDir && n.picks > 0 && n.picks < n.below:
			// Part of a deleted directory comes back: the rest needs whiteouts.
			e, n.reopened = n.upperEdit(n.host), true
			e.New.Mode |= access(fsx.Directory)
			e.Owned = true
		case n.parent.reopened && !n.picked && n.picks == 0 && (n.pending() || n.skipped):
			e = n.upperEdit(fsx.Stat{Kind: fsx.Whiteout})
		default:
			continue
		}
		if done[n] = true; e != nil {
			edits = append(edits, e)
		}
	}
	edits = append(edits, set.upperEdits(func(n *node) bool { return done[n] })...)
	for _, n := range set.nodes {
		if n.picked && !n.removed && n.upper.Kind == fsx.Directory && n.host.Kind == fsx.Directory {
			edits = append(edits, n.upperEdit(fsx.Stat{Kind: fsx.Directory, Mode: n.host.Mode | access(fsx.Directory)}))
		}
	}
	return edits
}
