package fsx

import (
	"errors"
	"os"
)

// No Dir can be opened on Windows.

func renameExclusive(int, string, int, string) error { return errors.ErrUnsupported }
func syncDir(int) error                              { return errors.ErrUnsupported }
func syncVolume(int) error                           { return errors.ErrUnsupported }
func (c *Content) cloneAs(*Dir, string) *os.File     { return nil }

// Bare is false, since nothing is known.
func (d *Dir) Bare(string) bool { return false }
