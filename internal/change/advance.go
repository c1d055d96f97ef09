package change

import (
	"maps"
	"slices"

	"cordon/internal/fsx"
)

// Advance brings in what another box has done between two frozen sets, and
// returns the changes that it adopted. Wherever the two differ, the store must
// have the state of either, or nothing pending. What it has of from is discarded
// first, which leaves a receipt. After a crash it can be done again.
func (s *Store) Advance(from, to *Set) ([]*Change, error) {
	if from.frozen == nil || to.frozen == nil {
		return nil, errNotFrozen
	}
	earlier, later := from.byPath(), to.byPath()
	moved := func(path string) bool { return !from.agrees(earlier[path], later[path]) }
	p, err := s.plan("discard", Options{})
	if err != nil {
		return nil, err
	}
	defer p.Close()
	has := p.Set.byPath()
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(earlier)), slices.Sorted(maps.Keys(later))) {
		switch c := has[path]; {
		case !moved(path):
		case c == nil && later[path] == nil && p.Set.hostHas(earlier[path]):
			return nil, clash(path) // it was taken back there, and has been applied here
		case c == nil, p.Set.agrees(c, later[path]):
		case p.Set.agrees(c, earlier[path]):
			c.node.picked = true
		default:
			return nil, clash(path)
		}
	}
	p.choose(func(n *node) bool { return n.kind() != fsx.Directory })
	if err := p.Commit(); err != nil {
		return nil, err
	}
	news, err := to.Only(func(c *Change) bool { return moved(c.Path) || has[c.Path] != nil && has[c.Path].node.picked })
	if err != nil {
		return nil, err
	}
	defer news.Close()
	return s.adopt(news, earlier, true)
}
