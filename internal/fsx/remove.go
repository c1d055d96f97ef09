package fsx

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"path/filepath"

	"cordon/internal/sys/unix"
)

// removeDepth bounds the descriptors that a removal holds open.
const removeDepth = 32

// RemoveAll removes path and everything below it, whatever the modes and the
// depth. A missing path is not an error.
func RemoveAll(path string) error {
	path = filepath.Clean(path)
	parent, err := Open(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.RemoveAll(filepath.Base(path))
}

// RemoveAll removes name and everything below it, as the function does.
func (d *Dir) RemoveAll(name string) error { return d.remove(name, nil, 0) }

// remove hoists directories that lie too deep into top, where a later pass
// finds them.
func (d *Dir) remove(name string, top *Dir, depth int) error {
	err := d.Unlink(name)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	st, _ := d.Lstat(name)
	if st.Kind != Directory || name == "." {
		return err
	}
	if st.Mode&0o700 != 0o700 {
		if err := d.Chmod(name, 0o700); err != nil {
			return err
		}
	}
	if depth == removeDepth {
		return d.Rename(name, top, rand.Text())
	}
	sub, err := d.Sub(name)
	if err != nil {
		return err
	}
	defer sub.Close()
	if top == nil {
		top = sub
	}
	for {
		entries, err := sub.List()
		if err != nil {
			return err
		}
		for _, e := range entries {
			if err := sub.remove(e.Name, top, depth+1); err != nil {
				return err
			}
		}
		if err := d.Rmdir(name); len(entries) == 0 || !errors.Is(err, unix.ENOTEMPTY) {
			return err
		}
	}
}
