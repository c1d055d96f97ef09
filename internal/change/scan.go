package change

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"cordon/internal/fsx"
	"cordon/internal/git"
)

const (
	// A change deeper or longer than this can be discarded but not applied.
	maxDepth = 200
	maxPath  = 4000
	// maxIgnored bounds the ignored paths that get a record each.
	maxIgnored = 1000
)

// scanner walks the upper directory beside the host's tree.
type scanner struct {
	store   *Store
	set     *Set
	run     *Run // nil between runs
	write   bool // the caller holds the lock, and no process is running
	opts    Options
	index   *git.Index
	indexed bool
	modes   map[string]uint32
	opened  map[uint64]uint32 // true modes by inode
	skips   int
}

// place is what a directory's entries inherit from it.
type place struct {
	rules
	hostRules   rules // kept up only for Options.exposed
	upper, host *fsx.Dir
	depth       int
	since       int64    // from a record above, else 0
	hostDir     fsx.Stat // the nearest directory that the host has
	frozen      bool     // what has no record was never seen by the box
	hidden      bool
	blocked     string // why nothing can be applied here
}

func (s *Store) scan(run *Run, write bool, opts Options) (_ *Set, err error) {
	set := &Set{store: s}
	if set.trees, err = s.openTrees(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			set.Close()
		}
	}()
	sc := &scanner{store: s, set: set, run: run, write: write, opts: opts, opened: map[uint64]uint32{}}
	if set.ledger, err = s.readLedger(); err != nil {
		return nil, err
	}
	entries, err := set.upper.Root().List()
	entries = slices.DeleteFunc(entries, func(e fsx.Entry) bool { return e.Name == ".git" && set.hostHasGit() })
	if err != nil || len(entries) == 0 {
		return set, err
	}
	if sc.modes, err = s.readModes(); err != nil {
		return nil, err
	}
	if run != nil && run.snapshot != nil {
		sc.index, sc.indexed = run.snapshot.index, true
	} else {
		defer func() { _ = sc.index.Close() }()
	}
	top := &node{path: "."}
	if top.host, err = set.host.Root().Lstat("."); err != nil {
		return nil, err
	}
	in := place{rules: rules{ignore: git.Excludes(s.cfg.Repo)}, upper: set.upper.Root(), host: set.host.Root(), hostDir: top.host}
	in.hostRules = in.rules
	if err := sc.walk(top, in, entries, nil); err != nil {
		return nil, err
	}
	set.flag()
	slices.SortFunc(set.Changes, byPath)
	return set, nil
}

// hostHasGit reports whether the box's .git is a layer over the host's, and so
// not this package's business.
func (set *Set) hostHasGit() bool {
	st, err := set.host.Lstat(".git")
	return err != nil || st.Kind != fsx.Absent
}

// walk visits the union of two sorted listings.
func (sc *scanner) walk(dir *node, in place, upper, host []fsx.Entry) error {
	dir.entries, dir.staying = len(upper), len(host)
	if sc.write && slices.ContainsFunc(upper, func(e fsx.Entry) bool { return e.Name == ".gitignore" && e.Regular }) {
		// Its rules must be the same now as when it is next read.
		if _, err := sc.look(dir, in, ".gitignore"); err != nil {
			return err
		}
	}
	in.rules = in.enter(dir.path, in.upper, in.host)
	if sc.opts.exposed {
		in.hostRules = in.hostRules.enter(dir.path, nil, in.host)
	}
	for len(upper)+len(host) > 0 {
		var e fsx.Entry
		inUpper := len(host) == 0 || len(upper) > 0 && upper[0].Name <= host[0].Name
		if inUpper {
			e, upper = upper[0], upper[1:]
		} else {
			e = host[0]
		}
		if len(host) > 0 && host[0].Name == e.Name {
			host = host[1:]
		}
		if err := sc.visit(dir, in, e, inUpper); err != nil {
			return err
		}
	}
	return nil
}

// look makes the node for a name.
func (sc *scanner) look(dir *node, in place, name string) (n *node, err error) {
	n = &node{path: join(dir.path, name), parent: dir, unreadable: dir.unreadable}
	if n.old = sc.set.ledger.records[n.path]; n.old == nil {
		n.old = &record{}
	}
	if n.upper, err = in.upper.Lstat(name); err != nil {
		return nil, err
	}
	if n.host, err = in.host.Lstat(name); err != nil {
		return nil, err
	}
	return n, sc.openUp(n, in.upper, name)
}

func (sc *scanner) visit(dir *node, in place, e fsx.Entry, inUpper bool) error {
	p := join(dir.path, e.Name)
	old := sc.set.ledger.records[p]
	in.hidden = in.hidden || sc.run != nil && slices.Contains(sc.run.hidden, p)
	if e.Regular && sc.skips >= maxIgnored && old == nil && !dir.hides && !in.hidden &&
		!sc.opts.Ignored && !sc.opts.exposed && in.at(p, false).ignored && !sc.tracked(p) {
		// One of very many ignored files, which is not worth even a stat.
		sc.set.overflow = true
		dir.live++
		return nil
	}
	n, err := sc.look(dir, in, e.Name)
	if err != nil {
		return err
	}
	if !inUpper && old == nil && (in.frozen || in.hidden) || n.upper.Kind == fsx.Absent && inUpper {
		return nil
	}
	sc.set.nodes = append(sc.set.nodes, n)
	if n.masked = in.hidden && old == nil; n.masked {
		return nil
	}
	if n.kind() != fsx.Absent {
		dir.live++
	}
	isDir := n.kind() == fsx.Directory || n.kind() == fsx.Absent && n.host.Kind == fsx.Directory
	in.rules = in.at(p, isDir)
	// A path that was ignored before and that the host lacks is still not
	// tracked; knowing that saves reading the index.
	n.ignored = in.ignored && (n.old.Since != 0 && n.host.Kind == fsx.Absent || !sc.tracked(p))
	if sc.opts.exposed {
		in.hostRules = in.hostRules.at(p, isDir)
		n.ignored = n.ignored && in.hostRules.ignored
	}
	if n.old.Since != 0 {
		in.since, in.frozen = n.old.Since, false
	}
	n.since = sc.firstTouched(n, in)
	if n.ignored && !sc.opts.Ignored {
		n.skipped = true
		sc.skips++
		return nil
	}
	sc.findBase(n, in)
	sc.compare(n, in)
	if p == ".git" && n.kind() != fsx.Absent {
		n.refused = "a repository made in the box; bring its commits out with `git bundle`"
	} else if fsx.Portable && n.host.Kind != fsx.Absent && !dir.spelledAs(in.host, e.Name) {
		n.refused = respelled
	} else if err := sc.descend(n, in, e.Name); err != nil {
		return err
	}
	sc.set.list(n)
	return nil
}

func (sc *scanner) descend(n *node, in place, name string) (err error) {
	isDir := n.upper.Kind == fsx.Directory
	n.hides = n.base.Kind == fsx.Directory && (!isDir || n.parent.hides)
	if !isDir && !n.hides {
		return nil
	}
	if in.depth++; in.depth > maxDepth || len(n.path) > maxPath {
		n.refused = fmt.Sprintf("nested deeper than %d directories or %d bytes", maxDepth, maxPath)
		return nil
	}
	var upper, host []fsx.Entry
	if in.upper, err = enterDir(in.upper, name, isDir); err == nil {
		defer in.upper.Close()
		upper, err = in.upper.List()
	}
	if errors.Is(err, fs.ErrPermission) && !sc.write {
		n.refused = "its mode forbids reading it"
		return nil
	} else if ignoreMissing(err) != nil { // a live run may just have removed it
		return err
	}
	n.opaque = in.upper.Opaque()
	n.hides = n.hides || n.opaque && n.base.Kind == fsx.Directory
	sc.set.untidy = sc.set.untidy || n.opaque

	if in.host, err = enterDir(in.host, name, n.host.Kind == fsx.Directory); err == nil {
		defer in.host.Close()
		if n.hides {
			host, err = in.host.List()
		}
	}
	if errors.Is(err, fs.ErrPermission) {
		n.unreadable, in.blocked = true, "a directory above it cannot be read on the host"
		if n.hides {
			n.conflict = "it cannot be read on the host"
		}
	} else if err != nil {
		return err
	}
	switch {
	case n.host.Kind == fsx.Directory:
		in.hostDir = n.host
	case isDir && n.host.Kind != fsx.Absent && (!n.differs || n.conflict != ""):
		in.blocked = "on the host, " + n.path + " is not a directory"
	}
	// A directory that hides what the box never saw there hides it for good.
	in.frozen = in.frozen || n.old.Covered || n.opaque && !n.hides
	return sc.walk(n, in, upper, host)
}

// enterDir opens a subdirectory whose entries can be looked up.
func enterDir(dir *fsx.Dir, name string, isDir bool) (*fsx.Dir, error) {
	if !isDir {
		return nil, nil
	}
	return dir.Searchable(name)
}

func (sc *scanner) gitIndex() *git.Index {
	if !sc.indexed {
		sc.index, sc.indexed = openIndex(sc.store.cfg.Repo), true
	}
	return sc.index
}

func (sc *scanner) tracked(p string) bool {
	_, ok := sc.gitIndex().Lookup(p)
	return ok || sc.index.HasDir(p)
}
