package box

import (
	"errors"
	"os"

	"cordon/internal/fault"
	"cordon/internal/git"
	"cordon/internal/keeper"
)

var errReplaced = errors.New("the project's directory was replaced")

// checkRoot refuses a project that has been made anew, as by a fresh clone. The
// box's mount leads to the old directory for good.
func (l *liveBox) checkRoot() error {
	if now, err := os.Stat(l.Root); err == nil && os.SameFile(now, l.rootDir) {
		return nil
	}
	if l.Guarded { // it comes up again by itself
		l.end(errReplaced, 0)
		return keeper.ErrAbsent
	}
	return fault.New("%w after box %s came up, and the box still has the old one", errReplaced, l.Name).
		Hint("end it with `cordon down%s`; its pending work stays", l.Name.Flag())
}

// lateRepo returns the repository that the host has made in the project since the
// box came up, or nil.
func (l *liveBox) lateRepo() *git.Repo {
	if l.Repo != nil {
		return nil
	}
	if repo, _ := git.Discover(l.Root); repo != nil && repo.Top == l.Root {
		return repo
	}
	return nil
}
