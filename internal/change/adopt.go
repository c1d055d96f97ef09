package change

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/text"
)

// ErrClash is in the chain of the error for a path that two sets both change.
var ErrClash = errors.New("is changed on both sides")

func clash(path string) error { return fault.New("%s %w", text.Shell(path), ErrClash) }

// Adopt makes the changes of a frozen set pending here too, with their bases, and
// returns those that were not so already. It leaves out what could never be
// applied. If a path is changed here in another way, it does nothing. After a
// crash each path is wholly there or not at all, and it can be done again.
func (s *Store) Adopt(from *Set) ([]*Change, error) { return s.adopt(from, nil, true) }

// LayOver makes an empty store show what the project would hold if all the sets
// were applied to it now. It refuses a path that two of them change, and a
// conflict with the host, for which ErrConflict is in the chain.
func (s *Store) LayOver(sets ...*Set) error {
	for _, from := range sets {
		if _, err := s.adopt(from, nil, false); err != nil {
			return err
		}
	}
	// All that is here is meant, whatever the ignore rules now add up to.
	set, err := s.scan(nil, false, Options{Ignored: true})
	if err != nil {
		return err
	}
	defer set.Close()
	bases := &pack{dir: s.file("bases")}
	for _, c := range set.Changes {
		if c.Conflict != "" {
			err = fault.New("%w at %s: %s", ErrConflict, text.Shell(c.Path), c.Conflict).
				Hint("bring the two together in the box or on the host, or drop the box's side with `cordon discard`")
		} else if c.Merges {
			if err = set.rebase(c.node, bases); err != nil {
				err = fmt.Errorf("merging %s: %w", text.Shell(c.Path), err)
			}
		}
		if err != nil {
			break
		}
	}
	if bases.close(); err != nil {
		return err
	}
	if err := set.ledger.write(s.file("ledger")); err != nil {
		return err
	}
	_, err = s.settle(nil, true)
	return err
}

// graft is the work of one adoption.
type graft struct {
	*Set           // the store's own
	from           *Set
	earlier        map[string]*Change // see Advance
	repeatable     bool
	has            map[string]*Change
	picked, linked map[*node]bool
	children       map[*node][]*node // those that are picked, or lead to one
	bases          *pack
	placements     []func() error // parents before children
}

// adopt plans all before it changes anything. repeatable lets a change pass that
// is pending already.
func (s *Store) adopt(from *Set, earlier map[string]*Change, repeatable bool) (taken []*Change, err error) {
	if from.frozen == nil {
		return nil, errNotFrozen
	}
	if from.store.cfg.Project != s.cfg.Project {
		return nil, errors.New("those changes are of another project")
	}
	if err := s.prepareUpper(); err != nil {
		return nil, err
	}
	own, err := s.scan(nil, false, Options{Ignored: !repeatable})
	if err != nil {
		return nil, err
	}
	defer own.Close()
	g := &graft{Set: own, from: from, earlier: earlier, repeatable: repeatable, has: own.byPath(), bases: &pack{dir: s.file("bases")}}
	g.picked, g.linked, g.children = map[*node]bool{}, map[*node]bool{}, map[*node][]*node{}
	var top *node
	for _, c := range from.Changes {
		switch has := g.has[c.Path]; {
		case c.Refused, has != nil && repeatable && own.agrees(has, c):
		case has != nil:
			return nil, clash(c.Path)
		default:
			taken, top = append(taken, c), g.pick(c.node)
		}
	}
	if top == nil {
		return nil, nil
	}
	err = g.planBelow(top)
	if g.bases.close(); err != nil {
		return nil, err
	}
	// The bases come first: a record without its entry is dropped, but an entry
	// without its record would take whatever the host has for its base.
	if err := own.ledger.write(s.file("ledger")); err != nil {
		return nil, err
	}
	for _, place := range g.placements {
		if err := place(); err != nil {
			return nil, err
		}
	}
	if repeatable { // a throwaway box need not outlast a power cut
		err = own.upper.Root().SyncAll()
	}
	return taken, err
}

func (set *Set) byPath() map[string]*Change {
	changes := make(map[string]*Change, len(set.Changes))
	for _, c := range set.Changes {
		changes[c.Path] = c
	}
	return changes
}

// agrees reports whether a change of the set and one of a frozen set, either of
// which may be nil, leave the same at their path.
func (set *Set) agrees(own, other *Change) bool {
	if own == nil || other == nil {
		return own == other
	}
	if own.New != other.New {
		return false
	}
	sum, err := set.newSum(own)
	return err == nil && sum == other.sum
}

// pick returns the top of the node's tree.
func (g *graft) pick(n *node) *node {
	for g.picked[n] = true; n.parent != nil; n = n.parent {
		if !g.linked[n] {
			g.linked[n], g.children[n.parent] = true, append(g.children[n.parent], n)
		}
	}
	return n
}

func (g *graft) planBelow(dir *node) error {
	for _, n := range g.children[dir] {
		if err := g.plan(n); err != nil {
			return err
		}
	}
	return nil
}

func (g *graft) plan(n *node) error {
	own, err := g.upper.Lstat(n.path)
	if err != nil {
		return err
	}
	whole := g.picked[n] && isLeaf(n.kind()) || n.kind() == fsx.Absent && (n.base.Kind != fsx.Directory || (own.Kind == fsx.Absent || !g.repeatable) && g.empties(n))
	switch {
	case own.Kind != fsx.Absent && (whole || own.Kind != fsx.Directory):
		return clash(n.path)
	case whole:
		g.remember(n, n.upper.Kind, n.base)
		g.cover(n)
		g.place(n, fsx.Stat{Kind: n.kind(), Mode: n.perm(), UID: n.upper.UID, GID: n.upper.GID})
		return nil
	}
	host, _ := g.host.Lstat(n.path) // what cannot be read shows as a conflict
	dir, b := host, base{Stat: host}
	changed := n.kind() == fsx.Directory && (g.picked[n] || n.base.Kind != fsx.Directory)
	if changed || host.Kind != fsx.Directory {
		dir, b = fsx.Stat{Kind: fsx.Directory, Mode: n.base.Mode, UID: n.upper.UID, GID: n.upper.GID}, n.base
		if n.kind() == fsx.Directory {
			dir.Mode = n.perm()
		}
	}
	switch {
	case own.Kind == fsx.Absent:
		g.remember(n, fsx.Directory, b)
		g.place(n, dir)
	case changed && n.base.Kind == fsx.Directory:
		g.remember(n, fsx.Directory, b)
		g.placements = append(g.placements, func() error {
			return errors.Join(g.store.noteMode(n.path, dir.Mode), g.upper.Chmod(n.path, dir.Mode|access(fsx.Directory)))
		})
	}
	return g.planBelow(n)
}

// empties reports whether the picked changes delete all that the host now has in
// a directory. If not, an apply would leave it.
func (g *graft) empties(dir *node) bool {
	entries, err := g.host.List(dir.path)
	deleted := make(map[string]*node, len(g.children[dir]))
	for _, n := range g.children[dir] {
		deleted[n.path] = n
	}
	return err == nil && !slices.ContainsFunc(entries, func(e fsx.Entry) bool {
		n := deleted[join(dir.path, e.Name)]
		return n == nil || e.IsDir && (n.base.Kind != fsx.Directory || !g.empties(n))
	})
}

// cover remembers what is deleted because something above it is.
func (g *graft) cover(dir *node) {
	for _, n := range g.children[dir] {
		g.remember(n, fsx.Absent, n.base)
		g.cover(n)
	}
}

// remember records the base of a path that is to have an entry of that kind.
func (g *graft) remember(n *node, kind fsx.Kind, b base) {
	own := &node{path: n.path, base: b, upper: fsx.Stat{Kind: kind}}
	if c := g.earlier[n.path]; c != nil && g.hostHas(c) {
		own.host, _ = g.host.Lstat(n.path)
		own.base = base{Stat: own.host}
		g.keepBase(own, g.bases)
	} else if own.base.Pack, own.base.Offset = "", 0; g.from.frozen.old[n] != nil && isLeaf(b.Kind) {
		if content, err := g.from.frozen.old[n].ReadAll(); err == nil && fsx.Sum(content) == b.Sum {
			g.bases.keep(&own.base, content)
		}
	}
	own.hides = own.base.Kind == fsx.Directory
	g.ledger.records[n.path] = own.record()
}

// hostHas reports whether a change of a frozen set has been applied.
func (set *Set) hostHas(c *Change) bool {
	st, err := set.host.Lstat(c.Path)
	if err != nil || entryOf(st.Kind, st.Perm(), st.Size) != c.New {
		return false
	}
	if !isLeaf(st.Kind) {
		return true
	}
	content, err := set.host.Open(c.Path)
	if err != nil {
		return false
	}
	defer content.Close()
	sum, err := content.Sum()
	return err == nil && sum == c.sum
}

// place plans to make an entry beside the upper directory, and move it in.
func (g *graft) place(n *node, as fsx.Stat) {
	const staged = "merged"
	g.placements = append(g.placements, func() error {
		store, err := fsx.Open(g.store.cfg.Dir)
		if err != nil {
			return err
		}
		defer store.Close()
		if err := errors.Join(store.RemoveAll(staged), makeEntry(store, staged, as, g.from.frozen.new[n])); err != nil {
			return fmt.Errorf("making %s: %w", text.Shell(n.path), err)
		}
		if need := access(as.Kind); as.Mode&need != need {
			if err := g.store.noteMode(n.path, as.Mode); err != nil {
				return err
			}
		}
		return g.upper.At(n.path, func(dir *fsx.Dir, name string) error { return store.Rename(staged, dir, name) })
	})
}

func makeEntry(dir *fsx.Dir, name string, as fsx.Stat, content *fsx.Content) (err error) {
	switch as.Kind {
	case fsx.Absent:
		return dir.MakeWhiteout(name)
	case fsx.Directory:
		err = dir.Mkdir(name)
	default:
		err = dir.Put(name, as.Kind, content, false)
	}
	if err == nil && os.Geteuid() == 0 {
		err = dir.Chown(name, int(as.UID), int(as.GID))
	}
	if err == nil && as.Kind != fsx.Link {
		err = dir.Chmod(name, as.Mode|access(as.Kind))
	}
	return err
}
