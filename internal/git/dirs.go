package git

import (
	"fmt"
	"os"

	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
)

const maxGitDirs = 10000 // worktrees, submodules and the folders between them

// Dirs returns the common git directory, and those of all worktrees and
// submodules, whether or not they are checked out.
func (r *Repo) Dirs() (dirs []string) {
	w := dirWalker{repo: r, links: fsx.NoFollow, goesOn: true, visit: func(dir string) error {
		dirs = append(dirs, dir)
		return nil
	}}
	_ = w.gitDir(r.Common) // it fails only past maxGitDirs
	return dirs
}

// walkDirs visits what Dirs returns, and what a link at worktrees or modules leads to.
func (r *Repo) walkDirs(visit func(dir string) error) error {
	w := dirWalker{repo: r, links: fsx.Follow, visit: visit}
	return w.gitDir(r.Common)
}

type dirWalker struct {
	repo    *Repo
	links   fsx.Links
	goesOn  bool // past a folder that cannot be read, so that it hides no other
	visit   func(dir string) error
	folders int
}

func (w *dirWalker) gitDir(dir string) error {
	if err := w.visit(dir); err != nil {
		return err
	}
	if err := w.children(dir + "/worktrees"); err != nil {
		return err
	}
	return w.children(dir + "/modules")
}

// children visits the git directories beneath dir. A submodule's name may
// hold slashes, so they lie at any depth.
func (w *dirWalker) children(dir string) error {
	if w.folders++; w.folders > 3*maxGitDirs {
		return fmt.Errorf("%s has more than %d worktrees and submodules", w.repo.Common, maxGitDirs)
	}
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|int(w.links), 0)
	if absent(err) || os.IsPermission(err) || err != nil && w.goesOn {
		return nil
	} else if err != nil {
		return err
	}
	entries, err := f.ReadDir(-1)
	if _ = f.Close(); w.goesOn {
		err = nil
	}
	for _, e := range entries {
		if err != nil || !e.IsDir() {
			continue
		}
		child := dir + "/" + e.Name()
		if head, _ := os.Lstat(child + "/HEAD"); head != nil && !head.IsDir() {
			err = w.gitDir(child)
		} else {
			err = w.children(child)
		}
	}
	return err
}
