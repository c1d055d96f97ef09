package change

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/text"
)

// frozen is the contents of a set's changes, in files that have no name. So no
// box can reach them, and no crash leaves them behind.
type frozen struct {
	new, old map[*node]*fsx.Content
	spool    *os.File // all that are small, one after the other
	size     int64
	users    atomic.Int64
}

func (f *frozen) release() {
	if f.users.Add(-1) > 0 {
		return
	}
	for _, c := range f.new {
		c.Close()
	}
	_ = f.spool.Close() // it has no name
}

// lent returns content that the caller may close.
func lent(c *fsx.Content) *fsx.Content { return &fsx.Content{ReaderAt: c.ReaderAt, Size: c.Size} }

func (f *frozen) keep(c *fsx.Content, dir string) (_ *fsx.Content, err error) {
	if c.Size > keepLimit {
		return c.Clone(dir)
	}
	if f.spool == nil {
		if f.spool, err = fsx.Unnamed(dir); err != nil {
			return nil, err
		}
	}
	if _, err := io.CopyN(f.spool, c.Reader(), c.Size); errors.Is(err, io.EOF) {
		return nil, fsx.ErrChanged
	} else if err != nil {
		return nil, err
	}
	f.size += c.Size
	return &fsx.Content{ReaderAt: io.NewSectionReader(f.spool, f.size-c.Size, c.Size), Size: c.Size}, nil
}

// Freeze returns what is pending, without what is ignored, as a set that no
// longer depends on the box. Its digest is that of the copies. The box has to be
// at rest or paused; if it is seen to move, the error is fsx.ErrChanged.
func (s *Store) Freeze() (_ *Set, err error) {
	set, err := s.Changes(Options{})
	if err != nil {
		return nil, err
	}
	f := &frozen{new: map[*node]*fsx.Content{}, old: map[*node]*fsx.Content{}}
	f.users.Store(1)
	defer func() {
		if set.frozen = f; err != nil {
			set.Close()
		}
	}()
	if !set.Settled() {
		return nil, fsx.ErrChanged
	}
	for _, n := range set.nodes {
		if !n.pending() {
			continue
		}
		if err := set.freeze(n, f); errors.Is(err, fs.ErrPermission) {
			return nil, fault.New("%s cannot be read while the box is live", text.Shell(n.path)).Hint("make it readable there, or end the box with `cordon down`")
		} else if err != nil {
			return nil, fmt.Errorf("copying %s: %w", text.Shell(n.path), err)
		}
	}
	if !set.unmoved(set.Changes) {
		return nil, fsx.ErrChanged
	}
	set.Live = false
	return set, nil
}

func (set *Set) freeze(n *node, f *frozen) error {
	// A base that the store has not kept is read from the host, for as long as that has it.
	if isLeaf(n.base.Kind) && n.base.Sum != "" {
		if old := set.baseContent(n); old != nil {
			kept, err := f.keep(old, set.store.cfg.Dir)
			if old.Close(); err != nil {
				return err
			}
			f.old[n] = kept
		}
	}
	if n.change == nil || !isLeaf(n.kind()) {
		return nil
	}
	content, err := set.upper.Open(n.path)
	if err != nil {
		return err
	}
	defer content.Close()
	kept, err := f.keep(content, set.store.cfg.Dir)
	if err != nil {
		return err
	}
	f.new[n] = kept
	n.change.sum, err = kept.Sum()
	return err
}

// Only returns those changes of a frozen set for which keep is true, as a set
// that is closed by itself.
func (set *Set) Only(keep func(*Change) bool) (*Set, error) {
	if set.frozen == nil {
		return nil, errNotFrozen
	}
	host, err := fsx.Open(set.store.cfg.Project)
	if err != nil {
		return nil, err
	}
	part := *set
	part.trees = trees{fsx.NewTree(nil), fsx.NewTree(host)}
	part.Changes = slices.DeleteFunc(slices.Clone(set.Changes), func(c *Change) bool { return !keep(c) })
	part.all = part.Changes
	set.frozen.users.Add(1)
	return &part, nil
}

var errNotFrozen = errors.New("the snapshot has been closed")

// Unignored lists the changes that the project's own rules ignore, and that are
// pending only because the box has changed those rules.
func (set *Set) Unignored() (changes []*Change) {
	repo := set.store.cfg.Repo
	ofHost, sc := ignorer{trees: trees{fsx.NewTree(nil), set.host}, repo: repo}, scanner{store: set.store}
	for _, c := range set.Changes {
		isDir := c.New.Kind == fsx.Directory || c.New.Kind == fsx.Absent && c.Old.Kind == fsx.Directory
		if ofHost.ignored(c.Path, isDir) && !sc.tracked(c.Path) {
			changes = append(changes, c)
		}
	}
	_ = sc.index.Close() // it was only read
	return changes
}
