package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cordon/internal/fsx"
)

// Sync brings the tree up to date with Lower and Upper, and returns its path.
// It copies only what has changed since the last time. From then until Harvest
// a run is outstanding; one that still is gets harvested first.
func Sync(c Config) (tree string, err error) {
	if err := Harvest(c); err != nil {
		return "", err
	}
	if err := syncTree(c); err != nil {
		return "", fmt.Errorf("cannot copy the project into the box: %w", err)
	}
	return c.Tree(), nil
}

func syncTree(c Config) error {
	// With no run outstanding, a manifest only saves copying.
	old, err := readManifest(c.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errDamaged) {
		return err
	}
	if err := errors.Join(os.MkdirAll(c.Dir, 0o700), os.MkdirAll(c.Upper, 0o700)); err != nil {
		return err
	}
	home, err := fsx.Open(c.Dir)
	if err != nil {
		return err
	}
	defer home.Close()
	b := &builder{Config: c, copier: newCopier(), hidden: newPathSet(c.Hidden)}
	next := manifest{hidden: c.Hidden}
	if next.top, err = b.top(home, old.top); err != nil {
		return err
	}
	if err := b.restatIndex(home, next.top); err != nil {
		return err
	}
	if err := b.flush(home); err != nil {
		return err
	}
	if !next.top.equal(old.top) || !slices.Equal(next.hidden, old.hidden) {
		if err := next.write(c.Dir); err != nil {
			return err
		}
	}
	return markRunning(c.Dir, home, b.newest)
}

// markRunning also waits for the file system's clock to pass the newest ctime
// in the manifest. That clock is coarse, and a write within the same tick
// would leave no trace that the box could not forge.
func markRunning(dir string, home *fsx.Dir, newest int64) error {
	if err := os.WriteFile(filepath.Join(dir, runningName), nil, 0o600); err != nil {
		return err
	}
	// A ctime further ahead than any tick means that the clock was set back.
	const longestTick = int64(2 * time.Second)
	for {
		st, err := home.Lstat(runningName)
		if err != nil {
			return err
		}
		if st.Ctime > newest || st.Ctime < newest-longestTick {
			return home.Sync()
		}
		time.Sleep(time.Millisecond)
		if err := home.SetMtime(runningName, time.Now().UnixNano()); err != nil {
			return err
		}
	}
}

// builder makes the tree look like the overlay of upper on lower.
type builder struct {
	Config
	copier
	hidden     pathSet
	files      int
	bytes      int64
	newest     int64 // the latest ctime of any file in the tree
	freshIndex bool  // whether git's index has just been copied from the lower
}

// layers is one directory in each of the three trees. lower and upper are nil
// where they add nothing.
type layers struct {
	place
	lower, upper, tree *fsx.Dir
}

func (b *builder) top(home *fsx.Dir, old *node) (n *node, err error) {
	var in layers
	if in.lower, err = fsx.Open(b.Lower); err != nil {
		return nil, err
	}
	defer in.lower.Close()
	if in.upper, err = openUpper(b.Upper); err != nil {
		return nil, err
	}
	defer in.upper.Close()
	source, err := in.lower.Lstat(".")
	if err != nil {
		return nil, err
	}
	source.Mode |= 0o700
	n = &node{name: treeName}
	return n, b.directory(home, n, source, in, old)
}

// openUpper opens the top of the upper, whose mode a box on an overlay can set.
func openUpper(path string) (*fsx.Dir, error) {
	if info, err := os.Stat(path); err == nil && info.Mode()&0o700 != 0o700 {
		if err := os.Chmod(path, info.Mode()|0o700); err != nil {
			return nil, err
		}
	}
	return fsx.Open(path)
}

// directory makes n a directory like source, holding what in's layers hold.
func (b *builder) directory(parent *fsx.Dir, n *node, source fsx.Stat, in layers, old *node) error {
	st, err := parent.Lstat(n.name)
	if err != nil {
		return err
	}
	mode, err := ensureDir(parent, n.name, st)
	if err != nil {
		return err
	}
	tree, leave, err := enter(parent, n.name, mode)
	if err != nil {
		return err
	}
	in.tree = tree
	if err := errors.Join(b.fill(n, in, old), leave(source.Mode)); err != nil {
		return err
	}
	if st, err = parent.Lstat(n.name); err != nil {
		return err
	}
	n.copy = fsx.Stat{Kind: fsx.Directory, Mode: st.Mode}
	if st.Mtime == source.Mtime {
		return nil
	}
	return parent.SetMtime(n.name, source.Mtime)
}

func (b *builder) fill(n *node, in layers, old *node) error {
	names, err := fsx.Names(in.lower, in.upper, in.tree)
	if err != nil {
		return err
	}
	for _, name := range names {
		child := &node{name: name}
		if err := b.entry(child, in, old.child(name)); err != nil {
			return err
		}
		if child.flags != 0 || child.copy.Kind != fsx.Absent {
			n.children = append(n.children, child)
		}
	}
	return nil
}
