package change

import (
	"crypto/rand"
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"cordon/internal/fsx"
	"cordon/internal/git"
)

// staleName is a path at which the box has nothing of its own, and yet does not
// see what the host has.
type staleName struct {
	path     string
	covered  bool // by an opaque directory, so that no refresh will show it
	mendable bool
}

// findStale checks sorted paths through the mount.
func (r *Run) findStale(top *fsx.Dir, paths []string) (stale []staleName, err error) {
	t, err := r.store.openTrees()
	if err != nil {
		return nil, err
	}
	defer t.close()
	view, ignores := fsx.NewTree(top), ignorer{trees: t, repo: r.store.cfg.Repo}
	defer view.Reset()
	lost := map[string]bool{} // directories that are not the host's, and cannot be made so
	for _, p := range paths {
		own, covered := shadow(t.upper, p)
		if own || r.isHidden(p) || within(p, ".git") {
			continue
		}
		host, hostErr := t.host.Lstat(p)
		seen, err := view.Lstat(p)
		if hostErr != nil || err == nil && looksSame(seen, host) {
			continue
		}
		mendable := err == nil && !lost[path.Dir(p)] && seen.Kind != fsx.Directory && host.Kind <= fsx.Directory &&
			!ignores.ignored(p, host.Kind == fsx.Directory)
		lost[p] = !mendable
		stale = append(stale, staleName{p, covered, mendable})
	}
	return stale, nil
}

// shadow reports whether the upper directory decides what the box sees at p,
// and whether it has an opaque directory above p.
func shadow(upper *fsx.Tree, p string) (own, covered bool) {
	for end := 0; ; end++ {
		step := strings.IndexByte(p[end:], '/')
		if step < 0 {
			st, err := upper.Lstat(p)
			return err != nil || st.Kind != fsx.Absent, covered
		}
		end += step
		if st, err := upper.Lstat(p[:end]); err != nil || st.Kind != fsx.Directory {
			return err != nil || st.Kind != fsx.Absent, covered
		}
		dir, _, _ := upper.Parent(p[:end] + "/.")
		covered = covered || dir.Opaque()
	}
}

// ignorer applies the ignore rules to single paths.
type ignorer struct {
	trees
	repo   *git.Repo
	inside map[string]rules
}

func (g *ignorer) ignored(p string, isDir bool) bool { return g.in(path.Dir(p)).at(p, isDir).ignored }

func (g *ignorer) in(dir string) rules {
	r, known := g.inside[dir]
	if known {
		return r
	}
	if dir == "." {
		r, g.inside = rules{ignore: git.Excludes(g.repo)}, map[string]rules{}
	} else {
		r = g.in(path.Dir(dir)).at(dir, true)
	}
	upper, _, _ := g.upper.Parent(join(dir, "."))
	host, _, _ := g.host.Parent(join(dir, "."))
	g.inside[dir] = r.enter(dir, upper, host)
	return g.inside[dir]
}

// catchUp is follow for a mounted upper directory. It also serves the idle
// files that could not be shed.
func (t *tender) catchUp() {
	for _, n := range t.nodes {
		if n.removed || n.skipped || n.masked || n.unreadable || !isLeaf(n.upper.Kind) || t.run.isHidden(n.path) {
			continue
		}
		var err error
		switch idle := !n.pending(); {
		case idle && n.host == n.base.Stat, !idle && !n.merges:
			continue
		case idle && n.host.Kind == n.upper.Kind && n.host.Perm() == n.perm() && t.sameContent(n):
			t.rebased(n)
		case t.isBeingWritten(n.path):
			err = ErrConflict
		case idle:
			err = t.copyIn(n)
		default:
			err = t.mergeIn(n)
		}
		t.run.live.behind = t.run.live.behind || err != nil
	}
}

func (t *tender) isBeingWritten(p string) bool {
	dir, name, err := t.upper.Parent(p)
	return err != nil || dir.IsBeingWritten(name)
}

// mend gives the box copies of what the kernel will not show it. To a program
// that has the old file open, that is an editor saving by rename.
func (t *tender) mend(stale []staleName) {
	for _, s := range stale {
		n := &node{path: s.path}
		if rec := t.next.records[s.path]; !s.mendable || rec != nil && rec.Based {
			continue // the box has touched it after all
		}
		n.host, _ = t.host.Lstat(n.path)
		if seen, err := t.view.Lstat(n.path); err == nil && !looksSame(seen, n.host) {
			_ = t.copyIn(n) // if that fails, it is found to be stale again
		}
	}
}

// copyIn makes the box's entry the same as the host's.
func (t *tender) copyIn(n *node) error {
	if n.host.Kind == fsx.Special || n.host.Kind == fsx.Whiteout {
		return ErrConflict
	}
	if isLeaf(n.host.Kind) {
		content, err := t.host.Open(n.path)
		if err != nil {
			return err
		}
		defer content.Close()
		return t.put(n, n.host, content)
	}
	err := t.view.At(n.path, func(dir *fsx.Dir, name string) error {
		if err := ignoreMissing(dir.Unlink(name)); err != nil || n.host.Kind == fsx.Absent {
			return err
		}
		return errors.Join(dir.Mkdir(name), adopt(dir, name, n.host))
	})
	if err == nil {
		n.upper = n.host
		t.rebased(n)
		if n.host.Kind == fsx.Directory {
			t.next.records[n.path].Covered = true
		}
	}
	return err
}

func (t *tender) mergeIn(n *node) error {
	m, like := t.merge(n), n.upper
	if like.Mode, like.Mtime = n.mergedPerm(), 0; m.conflict != "" {
		return ErrConflict
	}
	return t.put(n, like, fsx.Bytes(m.content))
}

// put replaces the box's entry by one that has all of the host's version in it.
func (t *tender) put(n *node, like fsx.Stat, content *fsx.Content) error {
	valid := func() bool {
		now, _ := t.host.Lstat(n.path)
		return now == n.host
	}
	err := replaceIn(t.view, n.path, like, content, valid)
	if errors.Is(err, syscall.ESTALE) {
		// A program watches the file, and for its sake the kernel keeps a copy that
		// has been discarded. It looks past that only to an entry of the upper directory.
		err = replaceIn(t.upper, n.path, like, content, valid)
	}
	if err == nil {
		n.upper.Kind = like.Kind
		t.rebased(n)
	}
	return err
}

// rebased makes the host's version the base.
func (t *tender) rebased(n *node) {
	n.base, n.saved, n.unlike, n.hides = base{Stat: n.host}, nil, false, false
	t.keepBase(n, t.bases)
	t.next.records[n.path] = n.record()
}

func draftName() string { return ".cordon-" + rand.Text()[:10] + ".new" }

// replaceIn puts a file or link at p, if valid still holds once it is written.
func replaceIn(tree *fsx.Tree, p string, like fsx.Stat, content *fsx.Content, valid func() bool) error {
	return tree.At(p, func(dir *fsx.Dir, name string) error {
		draft := draftName()
		err := dir.Put(draft, like.Kind, content, true)
		if err == nil {
			err = adopt(dir, draft, like)
		}
		if err == nil && like.Mtime != 0 {
			err = dir.SetMtime(draft, like.Mtime)
		}
		if err == nil && !valid() {
			err = &ChangedError{Paths: []string{p}}
		}
		if err == nil {
			err = dir.Replace(draft, dir, name)
		}
		if err != nil {
			_ = dir.Unlink(draft)
		}
		return err
	})
}

// adopt gives a new entry the owner and the mode of another.
func adopt(dir *fsx.Dir, name string, like fsx.Stat) (err error) {
	if os.Geteuid() == 0 {
		err = dir.Chown(name, int(like.UID), int(like.GID))
	}
	if err != nil || like.Kind == fsx.Link {
		return err
	}
	return dir.Chmod(name, like.Perm())
}

// relist mends the listings of the directories that hold paths. An overlay
// keeps the listing of a merged directory while anyone has it open, until
// something is made or removed there through the mount.
func (t *tender) relist(paths []string) {
	byDir := map[string][]string{}
	for _, p := range paths {
		byDir[path.Dir(p)] = append(byDir[path.Dir(p)], path.Base(p))
	}
	for at, names := range byDir {
		if upper, _, _ := t.upper.Parent(join(at, ".")); upper == nil {
			continue
		}
		dir, _, _ := t.view.Parent(join(at, "."))
		entries, err := dir.List()
		wrong := func(name string) bool {
			_, listed := slices.BinarySearchFunc(entries, name, func(e fsx.Entry, name string) int { return strings.Compare(e.Name, name) })
			st, _ := dir.Lstat(name)
			return listed != (st.Kind != fsx.Absent)
		}
		if draft := draftName(); err == nil && slices.ContainsFunc(names, wrong) && dir.Symlink(".", draft) == nil {
			_ = dir.Unlink(draft)
		}
	}
}
