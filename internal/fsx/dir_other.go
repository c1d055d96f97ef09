//go:build !linux

package fsx

import (
	"errors"
	"os"
)

// exchange saves time only on ext4.
func exchange(string, string) error { return errors.ErrUnsupported }

// OnOverlay is false, since only Linux has overlays.
func OnOverlay(string) bool { return false }

// CloneTo is false: no file that exists can come to share another's blocks.
func (c *Content) CloneTo(*os.File) bool { return false }

// IsOpen answers yes, since the kernel will not say.
func (d *Dir) IsOpen(string) bool { return true }

// IsBeingWritten answers yes, since the kernel will not say.
func (d *Dir) IsBeingWritten(string) bool { return true }

// InUse fails. It is asked only of a mounted overlay.
func (d *Dir) InUse(string) ([]string, error) { return nil, errors.ErrUnsupported }
