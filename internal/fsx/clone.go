package fsx

import (
	"errors"
	"os"
)

// Unnamed makes a private file in dir that has no name, and so goes when it is closed.
func Unnamed(dir string) (*os.File, error) {
	f, err := os.CreateTemp(dir, ".copy-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Clone returns a private copy of the content, in a file without a name in dir.
func (c *Content) Clone(dir string) (*Content, error) {
	f, err := Unnamed(dir)
	if err != nil {
		return nil, err
	}
	if err := c.CopyTo(f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &Content{ReaderAt: f, Size: c.Size, file: f}, nil
}

// CreateCopy makes a new file of the content, which shares its blocks if the file
// system can do that. The caller sets its mode, and closes it.
func (d *Dir) CreateCopy(name string, c *Content) (*os.File, error) {
	if f := c.cloneAs(d, name); f != nil {
		return f, nil
	}
	f, err := d.Create(name)
	if err != nil || c.CloneTo(f) {
		return f, err
	}
	if err := c.CopyTo(f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Put makes a new, private file of the content, or for the kind Link a link to it.
// With sync, the file's content is durable.
func (d *Dir) Put(name string, kind Kind, c *Content, sync bool) error {
	if kind == Link {
		target, err := c.ReadAll()
		if err != nil {
			return err
		}
		return d.Symlink(string(target), name)
	}
	f, err := d.Create(name)
	if err != nil {
		return err
	}
	if err = c.CopyTo(f); err == nil && sync {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}
