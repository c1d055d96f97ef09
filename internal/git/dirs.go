package git

import (
	"os"

	"cordon/internal/sys/unix"
)

// Dirs returns the common git directory, and those of all worktrees and
// submodules, whether or not they are checked out.
func (r *Repo) Dirs() []string {
	var dirs []string
	visited := 0
	var gitDir, children func(dir string)
	gitDir = func(dir string) {
		dirs = append(dirs, dir)
		children(dir + "/worktrees")
		children(dir + "/modules")
	}
	children = func(dir string) {
		f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
		if err != nil {
			return
		}
		entries, _ := f.ReadDir(maxGitDirs)
		_ = f.Close()
		for _, e := range entries {
			if visited++; !e.IsDir() || visited > 3*maxGitDirs {
				continue
			}
			child := dir + "/" + e.Name()
			if head, _ := os.Lstat(child + "/HEAD"); head != nil && !head.IsDir() {
				gitDir(child)
			} else {
				children(child)
			}
		}
	}
	gitDir(r.Common)
	return dirs
}
