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
