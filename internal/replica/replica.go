// Package replica is the copying workspace, for where an overlay cannot serve.
//
// A box's pending changes are always one overlayfs upper directory over the
// project. Sync builds a real tree that looks like that overlay, a run works
// in the tree, and Harvest folds what the run changed back into the upper. So
// both workspaces give the same change sets, and a box can switch between them.
//
// The package's folder holds:
//
//	tree/     the copy
//	manifest  what Sync left in the tree, and where it came from (see manifest.go)
//	running   there from the end of Sync to the end of Harvest
//
// A file of the upper is hard-linked into the tree, and back. That is safe
// because this package only ever replaces a file, and never writes to one. A
// file of the project is always copied.
//
// The caller keeps Sync, the run, Harvest and other editors of the upper from
// overlapping.
package replica

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"

	"cordon/internal/fsx"
)

const (
	treeName     = "tree"
	manifestName = "manifest"
	runningName  = "running"
)

// maxDepth bounds the descriptors that a walk holds open.
const maxDepth = 1000

var errTooDeep = errors.New("it lies more than 1000 folders deep")

// Config describes one workspace. Relative paths are below Lower.
type Config struct {
	// Dir is this package's own folder, on the same file system as Upper.
	Dir          string
	Lower, Upper string
	// Hidden paths are never copied or harvested. One that exists gets an
	// empty file or folder, as a mount point.
	Hidden []string
	// Replace gives content to stand in for that of files in Lower.
	Replace map[string][]byte
	// Progress, if set, hears the totals so far after each file that Sync copies.
	Progress func(files int, bytes int64)
	// Skipped, if set, hears of each path that could not be carried over.
	Skipped func(path string, why error)
}

// Tree returns the path of the copy.
func (c Config) Tree() string { return filepath.Join(c.Dir, treeName) }

func (c Config) skip(path string, why error) {
	if c.Skipped == nil {
		return
	}
	if e := (*fs.PathError)(nil); errors.As(why, &e) {
		why = e.Err
	}
	c.Skipped(path, why)
}

// place is a directory's path in the workspace. The top is its zero value.
type place struct {
	path  string
	depth int
}

func (p place) child(name string) place {
	if p.depth == 0 {
		return place{name, 1}
	}
	return place{p.path + "/" + name, p.depth + 1}
}

type pathSet map[string]bool

func newPathSet(paths []string) pathSet {
	set := pathSet{}
	for _, p := range paths {
		set[path.Clean(p)] = true
	}
	return set
}

// enter opens one of our own directories whatever its mode, which is given.
// leave sets the mode that it is to have.
func enter(parent *fsx.Dir, name string, mode uint32) (dir *fsx.Dir, leave func(mode uint32) error, err error) {
	if mode&0o700 != 0o700 {
		mode |= 0o700
		if err := parent.Chmod(name, mode); err != nil {
			return nil, nil, err
		}
	}
	if dir, err = parent.Sub(name); dir == nil {
		return nil, nil, errors.Join(err, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid})
	}
	return dir, func(final uint32) error {
		defer dir.Close()
		if final == mode {
			return nil
		}
		return dir.Chmod(".", final)
	}, nil
}

// ensureDir makes name a directory, unless st says that it is one, and returns
// its mode.
func ensureDir(parent *fsx.Dir, name string, st fsx.Stat) (uint32, error) {
	if st.Kind == fsx.Directory {
		return st.Mode, nil
	}
	if err := remove(parent, name, st); err != nil {
		return 0, err
	}
	if err := parent.Mkdir(name); err != nil {
		return 0, err
	}
	// It may have inherited the set-group-id bit.
	st, err := parent.Lstat(name)
	return st.Mode, err
}

func remove(parent *fsx.Dir, name string, st fsx.Stat) error {
	if st.Kind == fsx.Absent {
		return nil
	}
	return parent.RemoveAll(name)
}

// carried reports whether entries of this kind pass between the trees. FIFOs,
// sockets and devices do not.
func carried(kind fsx.Kind) bool {
	return kind == fsx.File || kind == fsx.Link || kind == fsx.Directory
}
