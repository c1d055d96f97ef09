// Package change keeps a box's pending changes, and is the only way by which
// they reach the project.
//
// The changes are an overlayfs upper directory. The base of a path is what the
// host had there when the run that first touched it began. A change is a path
// where the box differs from its base; if the host differs from the base too,
// the two are merged or they conflict. Work follows the upper directory, never
// the project, and stops at ignored directories.
//
// A store's folder holds:
//
//	upper/   the upper directory; its .git is left alone if the host has one
//	merged   a file on its way into upper/, with the host's edits merged in
//	shed/    entries of a mounted upper/ that change nothing, on their way out
//	shed-ignored  present, and empty, if ignored entries may be among those
//	ledger   a list (see package stored) of the bases, by path
//	bases/   files of concatenated base contents, which the ledger points into
//	running  present from Begin to End: "cordon-run 1 START\n", START in
//	         nanoseconds since 1970, then the hidden paths, each ended by NUL
//	modes    the true modes of upper entries that were opened up between runs:
//	         "cordon-modes 1 0\n", then "OCTAL PATH", each ended by NUL
//	txn/     an apply, discard or undo under way (see package txn), with the
//	         next ledger and "before", the list of records that it replaces
//	         (version 2 if the box was live)
//	receipt  the last of those, until it is in the box's log
//	undo/    the folder of the last apply or discard that was completed
//
// Between runs the upper directory is tidy: outside ignored paths it has no
// opaque directory, nothing that its owner cannot read or remove, and nothing
// that equals its base.
package change

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/git"
)

// Config says where a store is and what it covers.
type Config struct {
	Dir     string    // the store's own folder
	Project string    // the host's tree, as an absolute path
	Repo    *git.Repo // nil without git
	Hold    []string  // more held paths, in gitignore syntax
}

// Store is one box's pending changes. The caller holds the box's lock for
// every method but Changes.
type Store struct {
	cfg Config
	// These are set by Live.
	live bool
	view *fsx.Dir
}

// Open returns the store that cfg describes, and touches nothing.
func Open(cfg Config) (*Store, error) {
	if !filepath.IsAbs(cfg.Dir) || !filepath.IsAbs(cfg.Project) {
		return nil, fault.New("a box and its project need absolute paths, not %q and %q", cfg.Dir, cfg.Project)
	}
	return &Store{cfg: cfg}, nil
}

// Upper returns the upper directory, which exists after Begin.
func (s *Store) Upper() string { return s.file("upper") }

func (s *Store) file(name string) string { return s.cfg.Dir + "/" + name }

func (s *Store) has(name string) bool {
	_, err := os.Lstat(s.file(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// Recover completes or rolls back an interrupted apply, discard or undo, and
// settles a run whose supervisor was killed. The note, if any, tells the user
// what became of the former.
func (s *Store) Recover() (note string, err error) {
	if s.has("txn") {
		if note, err = s.recoverTxn(); err != nil {
			return "", err
		}
	}
	run, err := s.readRunning()
	if run != nil && !s.live {
		_, err = run.End()
	}
	return note, err
}

// trees is the two sides of a box, open.
type trees struct{ upper, host *fsx.Tree }

// openTrees gives a box that has never run an empty upper tree.
func (s *Store) openTrees() (trees, error) {
	host, err := fsx.Open(s.cfg.Project)
	if err != nil {
		return trees{}, fault.New("cannot open the project: %w", err)
	}
	upper, err := fsx.Open(s.Upper())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		host.Close()
		return trees{}, err
	}
	return trees{fsx.NewTree(upper), fsx.NewTree(host)}, nil
}

func (t trees) close() {
	for _, tree := range []*fsx.Tree{t.upper, t.host} {
		if tree != nil {
			tree.Reset()
			tree.Root().Close()
		}
	}
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
