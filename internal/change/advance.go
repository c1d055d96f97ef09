package change

import (
	"maps"
	"path"
	"slices"

	"cordon/internal/fsx"
)

// Advance brings in what another box has done between two frozen sets, and
// returns the changes that it adopted. Wherever the two differ, the store must
// have the state of either, or nothing pending. What it has there is discarded
// first, which leaves a receipt. After a crash it can be done again.
func (s *Store) Advance(from, to *Set) ([]*Change, error) {
	if from.frozen == nil || to.frozen == nil {
		return nil, errNotFrozen
	}
	earlier, later := from.byPath(), to.byPath()
	moved := movedBetween(from, earlier, later)
	p, err := s.plan("discard", Options{})
	if err != nil {
		return nil, err
	}
	defer p.Close()
	has, done := p.Set.byPath(), true
	for _, at := range slices.Concat(slices.Sorted(maps.Keys(earlier)), slices.Sorted(maps.Keys(later))) {
		if !moved(at) {
			continue
		}
		c := has[at]
		there := p.Set.agrees(c, later[at])
		switch done = done && there && (c == nil || sameAbove(c.node, later[at].node)); {
		case c == nil && later[at] == nil && earlier[at].New.Kind != fsx.Directory && p.Set.hostHas(earlier[at]):
			return nil, clash(at) // it was taken back there, and has been applied here
		case c == nil:
		case there, p.Set.agrees(c, earlier[at]):
			c.node.picked = true
		default:
			return nil, clash(at)
		}
	}
	if done {
		return nil, nil
	}
	p.choose(func(n *node) bool { return n.kind() != fsx.Directory })
	if err := p.Commit(); err != nil {
		return nil, err
	}
	news, err := to.Only(func(c *Change) bool { return moved(c.Path) })
	if err != nil {
		return nil, err
	}
	defer news.Close()
	return s.adopt(news, earlier, true)
}

// implied is what a change says of a path at or above its own. A directory may go,
// or be made with another mode, and be no change by itself.
func (n *node) implied() Entry {
	if n.kind() == fsx.Directory && n.base.Kind != fsx.Directory {
		return Entry{Kind: fsx.Directory, Perm: n.perm()}
	}
	return Entry{Kind: n.kind()}
}

// sameAbove compares two nodes of one path.
func sameAbove(a, b *node) bool {
	return a.parent == nil || a.implied() == b.implied() && sameAbove(a.parent, b.parent)
}

// movedBetween tells the paths at which two sets differ. One entry of an upper
// directory stands for all that a deleted or replaced directory held, so that
// moves as a whole.
func movedBetween(set *Set, earlier, later map[string]*Change) func(string) bool {
	differ, whole, replaced := map[string]bool{}, map[string]bool{}, map[string]bool{}
	above := map[string]Entry{}
	for _, side := range []map[string]*Change{earlier, later} {
		for at, c := range side {
			differ[at] = !set.agrees(earlier[at], later[at])
			for n := c.node; n.parent != nil; n = n.parent {
				replaced[n.path] = replaced[n.path] || n.kind() != fsx.Directory || isLeaf(n.base.Kind)
				if was, seen := above[n.path]; seen && was != n.implied() {
					whole[n.path] = true
				}
				above[n.path] = n.implied()
			}
		}
	}
	for at, differs := range differ {
		for ; differs && at != "."; at = path.Dir(at) {
			whole[at] = whole[at] || replaced[at]
		}
	}
	return func(at string) bool {
		for dir := at; dir != "."; dir = path.Dir(dir) {
			if whole[dir] {
				return true
			}
		}
		return differ[at]
	}
}
