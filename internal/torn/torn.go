// Package torn puts back together a directory that the guest was moving aside, for
// a rename, when it was killed. See wire.AsidePrefix.
package torn

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"cordon/internal/fsx"
	"cordon/internal/wire"
)

// maxDepth is past the depth at which anything can be applied.
const maxDepth = 512

// Mend looks through the whole of an upper directory, which need not exist. So it is
// only for a run that was killed.
func Mend(upper string) error {
	top, err := fsx.Open(upper)
	if err != nil {
		return nil //nolint:nilerr // the box has written nothing
	}
	defer top.Close()
	return mendBelow(top, 0)
}

func mendBelow(dir *fsx.Dir, depth int) error {
	entries, _ := dir.List() // the guest cannot have worked in what is closed
	for _, e := range entries {
		aside, isNote := strings.CutSuffix(e.Name, wire.AsideNote)
		if isNote && strings.HasPrefix(aside, wire.AsidePrefix) {
			name, err := dir.Readlink(e.Name)
			if err != nil || strings.Contains(name, "/") || name == "." || name == ".." || name == aside {
				continue // not the guest's
			}
			if err = putBack(dir, aside, dir, name, depth); err == nil {
				err = dir.Unlink(e.Name)
			}
			// Any program in the box can write such a note. One that can never be
			// followed stays as a change, or it would block each recovery.
			if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.ENAMETOOLONG) {
				return err
			}
		}
		if !e.IsDir || depth >= maxDepth {
			continue
		}
		if sub, _ := dir.Sub(e.Name); sub != nil {
			err := mendBelow(sub, depth+1)
			if sub.Close(); err != nil {
				return err
			}
		}
	}
	return nil
}

// putBack moves an entry to where it came from, or as much of a directory as
// had been moved. Something else in its place stays, and so does the entry.
func putBack(from *fsx.Dir, aside string, to *fsx.Dir, name string, depth int) error {
	moved, err := from.Lstat(aside)
	there, thereErr := to.Lstat(name)
	if err := errors.Join(err, thereErr); err != nil || moved.Kind == fsx.Absent || depth > maxDepth {
		return err
	}
	source, _ := from.Sub(aside)
	defer source.Close()
	switch there.Kind {
	case fsx.Whiteout:
		// The directory is all here, so nothing beneath may show through it.
		if source != nil {
			err = source.MakeOpaque()
		}
		return errors.Join(err, to.Unlink(name), from.Rename(aside, to, name))
	case fsx.Absent:
		if source != nil && from.Rmdir(aside) == nil {
			return nil // nothing had been moved yet
		}
		return from.Rename(aside, to, name)
	}
	target, _ := to.Sub(name)
	defer target.Close()
	if source == nil || target == nil {
		return nil
	}
	entries, err := source.List()
	for _, e := range entries {
		err = errors.Join(err, putBack(source, e.Name, target, e.Name, depth+1))
	}
	_ = from.Rmdir(aside)
	return err
}
