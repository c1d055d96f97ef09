package box

import (
	"path/filepath"
	"strings"

	"cordon/internal/fsx"
)

// linkInHome gives a box's home a link to each of names in the user's. What the
// box keeps under such a name stays, but for the empty mount point of another backend.
func linkInHome(boxHome, userHome string, names []string) error {
	top, err := fsx.Open(boxHome)
	if err != nil {
		return err
	}
	defer top.Close()
	tree := fsx.NewTree(top)
	defer tree.Reset()
	for _, name := range names {
		// The box may have put anything in the way, and then does without.
		for i := range name {
			if name[i] == '/' {
				_ = tree.At(name[:i], (*fsx.Dir).Mkdir)
				tree.Reset()
			}
		}
		_ = tree.At(name, func(dir *fsx.Dir, base string) error {
			switch st, _ := dir.Lstat(base); {
			case st.Kind == fsx.Directory:
				_ = dir.Rmdir(base)
			case st.Kind == fsx.File && st.Size == 0:
				_ = dir.Unlink(base)
			}
			return dir.Symlink(filepath.Join(userHome, name), base)
		})
	}
	return nil
}

// unlinkInHome takes those links out, since the next run may be shown less.
func unlinkInHome(boxHome, userHome string, names []string) {
	top, err := fsx.Open(boxHome)
	if err != nil {
		return
	}
	defer top.Close()
	tree := fsx.NewTree(top)
	defer tree.Reset()
	for _, name := range names {
		_ = tree.At(name, func(dir *fsx.Dir, base string) error {
			if to, err := dir.Readlink(base); err != nil || strings.TrimPrefix(to, userHome+"/") != name {
				return err
			}
			return dir.Unlink(base)
		})
	}
}
