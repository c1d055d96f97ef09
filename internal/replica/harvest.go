package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"cordon/internal/fault"
	"cordon/internal/fsx"
)

// Harvest folds what a run changed in the tree into Upper. Every process of
// the run must have ended. With no run outstanding it costs one stat. It can be
// killed and called again, by another command too: it goes by the paths that
// were hidden at Sync, and ignores c.Hidden and c.Replace.
func Harvest(c Config) error {
	running := filepath.Join(c.Dir, runningName)
	if _, err := os.Lstat(running); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	m, err := readManifest(c.Dir)
	if errors.Is(err, errDamaged) || errors.Is(err, fs.ErrNotExist) {
		return fault.New("cannot tell what the last run changed: %w", err).
			Hint("Its files are in %s. Copy what you need, then delete %s.", c.Tree(), running)
	}
	if err != nil {
		return err
	}
	h := &harvester{Config: c, copier: newCopier(), hidden: newPathSet(m.hidden)}
	if err := h.top(m.top); err != nil {
		return fmt.Errorf("cannot collect the run's changes, which stay in %s: %w", c.Tree(), err)
	}
	return os.Remove(running)
}

// harvester decides by the manifest and the tree alone, neither of which it
// changes. That is why it can start again from the top.
type harvester struct {
	Config
	copier
	hidden pathSet
	wrote  bool
}

// site is one directory of the tree, and its counterparts.
type site struct {
	place
	tree  *fsx.Dir // nil if the box has deleted it
	upper *lazyDir
	// masked is the lower's directory, if the box has made a new one where the
	// upper used to mask it. What it holds must stay out of sight.
	masked *fsx.Dir
}

func (h *harvester) top(n *node) error {
	home, err := fsx.Open(h.Dir)
	if err != nil {
		return err
	}
	defer home.Close()
	upper, err := openUpper(h.Upper)
	if err != nil {
		return err
	}
	defer upper.Close()
	st, err := home.Lstat(treeName)
	if err != nil || st.Kind == fsx.Absent { // a box cannot delete its own mount point
		return err
	}
	tree, leave, err := enter(home, treeName, st.Mode)
	if err != nil {
		return err
	}
	if err := errors.Join(h.directory(site{tree: tree, upper: &lazyDir{dir: upper}}, n), leave(st.Mode)); err != nil || !h.wrote {
		return err
	}
	return errors.Join(h.flush(upper), upper.Sync())
}

// directory harvests the entries of s, which was n at Sync, or nil if it is new.
func (h *harvester) directory(s site, n *node) error {
	names, err := fsx.Names(s.tree, s.masked)
	if err != nil {
		return err
	}
	if n != nil {
		for _, c := range n.children {
			names = append(names, c.name)
		}
		slices.Sort(names)
		names = slices.Compact(names)
	}
	if fsx.Portable {
		if names, err = h.dropRespelled(names, s, n); err != nil {
			return err
		}
	}
	for _, name := range names {
		was := n.child(name)
		if was == nil {
			was = &node{name: name}
			if st, err := s.masked.Lstat(name); err != nil || st.Kind != fsx.Absent {
				was.flags = inLower
			}
		}
		if err := h.entry(s, was); err != nil {
			return err
		}
	}
	return nil
}

func (h *harvester) entry(s site, was *node) error {
	now, err := s.tree.Lstat(was.name)
	if err != nil {
		return err
	}
	if path := s.child(was.name).path; h.hidden[path] {
		if holdsAnything(s.tree, was.name, now) {
			h.skip(path, errHidden)
		}
		now = fsx.Stat{}
	} else if !carried(now.Kind) {
		now = fsx.Stat{}
	}
	switch {
	case now.Kind == fsx.Directory:
		return h.descend(s, was, now)
	case now.Kind == fsx.Absent && was.copy.Kind == fsx.Absent && (s.masked == nil || was.flags&inLower == 0):
		return nil
	case now.Kind == fsx.Absent && was.holdsStandIn():
		// The box never saw what a stand-in stands for, so it cannot delete that.
		if len(was.children) == 0 {
			return nil
		}
		return h.descend(s, was, now)
	case now.Kind == fsx.Absent:
		return h.put(s, was, now)
	case now == was.copy, was.flags&standIn != 0 && now.Kind == fsx.File && now.Size == 0:
		return nil
	case was.stillReplaced(s.tree, now):
		return nil
	}
	return h.put(s, was, now)
}

var errHidden = errors.New("it is hidden, so what the box wrote there is dropped")

// holdsAnything tells what a box has written from an empty stand-in.
func holdsAnything(parent *fsx.Dir, name string, st fsx.Stat) bool {
	if st.Kind != fsx.Directory {
		return carried(st.Kind) && st.Size > 0
	}
	dir, leave, err := enter(parent, name, st.Mode)
	if err != nil {
		return true
	}
	names, err := fsx.Names(dir)
	return errors.Join(err, leave(st.Mode)) != nil || len(names) > 0
}

// put makes the upper's entry the file or link now, or a deletion.
func (h *harvester) put(s site, was *node, now fsx.Stat) error {
	upper, err := s.upper.open()
	if err != nil {
		return err
	}
	h.wrote = true
	have, err := upper.Lstat(was.name)
	if err != nil {
		return err
	}
	// Attributes such as user.overlay.* would steer a later overlay.
	bare := now.Kind != fsx.Absent && s.tree.Bare(was.name)
	if bare && have == now {
		return nil
	}
	if err := remove(upper, was.name, have); err != nil {
		return err
	}
	switch {
	case now.Kind != fsx.Absent:
		return h.share(s.tree, was.name, now, upper, bare)
	case was.flags&inLower != 0:
		return upper.MakeWhiteout(was.name)
	}
	return nil
}

func (h *harvester) descend(s site, was *node, now fsx.Stat) (err error) {
	sub := site{place: s.child(was.name), upper: &lazyDir{parent: s.upper, name: was.name, like: now}}
	if sub.depth > maxDepth {
		if was.flags&standIn == 0 {
			h.skip(sub.path, errTooDeep)
		}
		return nil
	}
	if now.Kind == fsx.Directory {
		var leave func(uint32) error
		if sub.tree, leave, err = enter(s.tree, was.name, now.Mode); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, leave(now.Mode)) }()
	} else {
		sub.upper.like = was.copy
	}
	defer func() { err = errors.Join(err, sub.upper.close()) }()

	isNew := was.copy.Kind != fsx.Directory
	if isNew && was.flags&inLower != 0 {
		if sub.masked, err = h.lowerDir(s, was.name); err != nil {
			return err
		}
		defer sub.masked.Close()
	}
	if isNew || sub.upper.like.Mode != was.copy.Mode && was.flags&standIn == 0 {
		h.wrote = true
		if _, err := sub.upper.open(); err != nil {
			return err
		}
	}
	return h.directory(sub, was)
}

// lowerDir opens the lower's directory for a name in s. It is nil if there is
// none, or none that we may read.
func (h *harvester) lowerDir(s site, name string) (*fsx.Dir, error) {
	parent := s.masked
	if parent == nil {
		top, err := fsx.Open(h.Lower)
		if err != nil {
			return nil, err
		}
		defer top.Close()
		tree := fsx.NewTree(top)
		defer tree.Reset()
		parent, _, _ = tree.Parent(s.child(name).path)
	}
	dir, _ := parent.Searchable(name)
	return dir, nil
}

// lazyDir is a directory of the upper that is made only if something changes
// in it, as an overlay copies one up.
type lazyDir struct {
	parent *lazyDir
	name   string
	like   fsx.Stat
	dir    *fsx.Dir
	leave  func(mode uint32) error
}

func (d *lazyDir) open() (*fsx.Dir, error) {
	if d.dir != nil {
		return d.dir, nil
	}
	parent, err := d.parent.open()
	if err != nil {
		return nil, err
	}
	st, err := parent.Lstat(d.name)
	if err != nil {
		return nil, err
	}
	mode, err := ensureDir(parent, d.name, st)
	if err != nil {
		return nil, err
	}
	d.dir, d.leave, err = enter(parent, d.name, mode)
	return d.dir, err
}

func (d *lazyDir) close() error {
	if d.dir == nil {
		return nil
	}
	if err := d.leave(d.like.Mode); err != nil || d.like.Mtime == 0 {
		return err
	}
	return d.parent.dir.SetMtime(d.name, d.like.Mtime)
}
