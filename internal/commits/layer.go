package commits

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fsx"
	"cordon/internal/sys"
)

// layer reaches the git layer from the nearest directory that the box could
// not have replaced.
type layer struct {
	trusted string
	path    string // below trusted
	lower   string // the real directory, whose owner new entries get
}

func (s *Store) layer() layer {
	if inside, ok := strings.CutPrefix(s.Repo.Common, s.Repo.Top+"/"); ok {
		if upper, ok := strings.CutSuffix(s.Layer, "/"+inside); ok {
			return layer{upper, inside, s.Repo.Common}
		}
	}
	return layer{filepath.Dir(s.Layer), filepath.Base(s.Layer), s.Repo.Common}
}

// worktree returns where the project's HEAD and index lie in the layer.
func (s *Store) worktree() string {
	return cmp.Or(strings.TrimPrefix(strings.TrimPrefix(s.Repo.Dir, s.Repo.Common), "/"), ".")
}

// open calls do with a tree that holds the layer at l.path.
func (l layer) open(do func(*fsx.Tree) error) error {
	root, err := fsx.Open(l.trusted)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer root.Close()
	tree := fsx.NewTree(root)
	defer tree.Reset()
	return do(tree)
}

func (l layer) remove() error {
	return l.open(func(t *fsx.Tree) error {
		dir, name, err := t.Parent(l.path)
		if dir == nil {
			return err
		}
		return dir.RemoveAll(name)
	})
}

const shelved = "layer"

// moveTo moves the layer, if there is one, into a folder of the store.
func (l layer) moveTo(folder string) error {
	to, err := fsx.Open(folder)
	if err != nil {
		return err
	}
	defer to.Close()
	return l.open(func(t *fsx.Tree) error {
		dir, name, err := t.Parent(l.path)
		st, _ := dir.Lstat(name)
		if st.Kind == fsx.Absent {
			return err
		}
		if st.Kind == fsx.Directory && st.Mode&0o700 != 0o700 {
			_ = dir.Chmod(name, st.Mode|0o700) // a directory must be writable to move
		}
		return dir.Rename(name, to, shelved)
	})
}

// moveFrom is the reverse of moveTo.
func (l layer) moveFrom(folder string) error {
	if !exists(folder + "/" + shelved) {
		return nil
	}
	from, err := fsx.Open(folder)
	if err != nil {
		return err
	}
	defer from.Close()
	// This makes the directories above the layer.
	if err := l.addLine("HEAD", ""); err != nil {
		return err
	}
	if err := l.remove(); err != nil {
		return err
	}
	return l.open(func(t *fsx.Tree) error {
		return t.At(l.path, func(dir *fsx.Dir, name string) error { return from.Rename(shelved, dir, name) })
	})
}

// emptyBut removes all of the layer except the named directories.
func (l layer) emptyBut(keep ...string) error {
	return l.open(func(t *fsx.Tree) error {
		dir, _, err := t.Parent(l.path + "/.")
		if dir == nil || dir.Opaque() {
			return cmp.Or(err, l.remove())
		}
		entries, err := dir.List()
		for _, e := range entries {
			if !e.IsDir || !slices.Contains(keep, e.Name) {
				err = cmp.Or(err, dir.RemoveAll(e.Name))
			}
		}
		return err
	})
}

// add puts a file in the layer, unless something has that name.
func (l layer) add(name string, content *fsx.Content) error {
	if err := os.MkdirAll(l.trusted, 0o700); err != nil {
		return err
	}
	lower, err := os.Stat(l.lower)
	if err != nil {
		return err
	}
	adopt := func(dir *fsx.Dir, name string, mode uint32) error {
		if st, ok := lower.Sys().(*sys.Stat); ok && os.Geteuid() == 0 {
			if err := dir.Chown(name, int(st.Uid), int(st.Gid)); err != nil {
				return err
			}
		}
		return dir.Chmod(name, mode&uint32(lower.Mode().Perm()))
	}
	return l.open(func(t *fsx.Tree) error {
		parts := strings.Split(path.Join(l.path, name), "/")
		for i := range parts {
			dir, part, err := t.Parent(path.Join(parts[:i+1]...))
			if dir == nil {
				return err // the box has put something else in the way
			}
			if i < len(parts)-1 {
				if err = dir.Mkdir(part); err == nil {
					err = adopt(dir, part, 0o777)
				}
			} else if err = dir.Put(part, fsx.File, content, false); err == nil {
				err = adopt(dir, part, 0o666)
			}
			if err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
		return nil
	})
}

func (l layer) addLine(name, line string) error { return l.add(name, fsx.Bytes([]byte(line+"\n"))) }

// addFile copies one of the store's own files into the layer.
func (l layer) addFile(name, from string) error {
	return withContent(from, func(content *fsx.Content) error { return l.add(name, content) })
}

func withContent(file string, use func(*fsx.Content) error) error {
	dir, err := fsx.Open(filepath.Dir(file))
	if err != nil {
		return err
	}
	defer dir.Close()
	content, err := dir.Open(filepath.Base(file))
	if err != nil {
		return err
	}
	defer content.Close()
	return use(content)
}
