//go:build unix

package seatbelt

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	"cordon/internal/fault"
	"cordon/internal/wire"
)

// real returns the path by which the kernel knows a file, or will once it exists.
// A rule that spells it otherwise, as /var for /private/var, matches nothing.
func (m machine) real(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	switch {
	case err == nil:
		return m.spell(resolved), nil
	case path != filepath.Dir(path) && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR)):
		dir, err := m.real(filepath.Dir(path))
		return filepath.Join(dir, filepath.Base(path)), err
	}
	return "", err
}

// places turns a flat view into rules. What is writable in one of ownDirs is the
// box's alone.
func (m machine) places(mounts []wire.Mount, ownDirs []string) (places []place, err error) {
	for _, mount := range mounts {
		at := place{access: readOnly}
		switch {
		case mount.Kind == wire.Mask:
			at.access = masked
		case mount.Kind != wire.Bind || mount.Source != mount.Target:
			return nil, fault.New("macOS has no bind mounts, so the seatbelt backend cannot make the %s mount at %s", mount.Kind, mount.Target)
		case mount.Writable:
			at.access = writable
		}
		if at.path, err = m.real(mount.Target); err != nil {
			return nil, fault.New("cannot find the real path of %s: %w", mount.Target, err)
		}
		// The view has followed the links that it trusts. One that is there now may be a box's.
		if resolved, err := filepath.EvalSymlinks(mount.Target); at.access != masked && (err != nil || resolved != mount.Target) {
			return nil, fault.New("%s is gone or has become a link, so it is not granted to the box", mount.Target).Hint("look at it, and try again")
		}
		for _, dir := range ownDirs {
			if at.access == writable && within(at.path, dir) {
				at.access = own
			}
		}
		places = append(places, at)
	}
	return places, nil
}

// guard refuses places that would let a box at dir, or at anything in it.
func guard(places []place, dir string) error {
	var top place
	for _, at := range places {
		if within(dir, at.path) && len(at.path) >= len(top.path) {
			top = at
		}
	}
	for _, at := range places {
		if at.access != masked && (at == top || within(at.path, dir)) {
			return fault.New("%s would give the box the proof that lets it start, in %s", at.path, dir).Hint("name a narrower path")
		}
	}
	return nil
}
