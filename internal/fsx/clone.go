package fsx

import (
	"errors"
	"os"
)

// Clone returns a private copy of the content, in a file without a name in dir.
func (c *Content) Clone(dir string) (*Content, error) {
	f, err := os.CreateTemp(dir, ".copy-")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Remove(f.Name()), c.CopyTo(f)); err != nil {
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
