package box

import (
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/view"
)

// linkInHome gives a box's home its links. What the box keeps under such a name
// stays, but for the empty mount point of another backend.
func linkInHome(boxHome string, links []view.Link) error {
	top, err := fsx.Open(boxHome)
	if err != nil {
		return err
	}
	defer top.Close()
	tree := fsx.NewTree(top)
	defer tree.Reset()
	for _, link := range links {
		name := link.Name
		for i := range name {
			if name[i] == '/' {
				_ = tree.At(name[:i], (*fsx.Dir).Mkdir)
				tree.Reset()
			}
		}
		err := tree.At(name, func(dir *fsx.Dir, base string) error {
			switch st, _ := dir.Lstat(base); {
			case st.Kind == fsx.Directory:
				_ = dir.Rmdir(base)
			case st.Kind == fsx.Link, st.Kind == fsx.File && st.Size == 0:
				_ = dir.Unlink(base)
			}
			return dir.Symlink(link.To, base)
		})
		// All else is still at its real path, if the box has put something in the way.
		if err != nil && link.Volume {
			return fault.New("a volume cannot be at ~/%s, since the box's home has something else there or on the way", name).
				Hint("remove that in a run without the volume, or use another box with --box NAME")
		}
	}
	return nil
}

// unlinkInHome takes those links out, since the next run may be shown less.
func unlinkInHome(boxHome string, links []view.Link) {
	top, err := fsx.Open(boxHome)
	if err != nil {
		return
	}
	defer top.Close()
	tree := fsx.NewTree(top)
	defer tree.Reset()
	for _, link := range links {
		_ = tree.At(link.Name, func(dir *fsx.Dir, base string) error {
			if to, err := dir.Readlink(base); err != nil || to != link.To {
				return err
			}
			return dir.Unlink(base)
		})
	}
}
