package change

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/change/stored"
	"cordon/internal/fsx"
)

// A box may leave entries that their owner cannot read or empty. Between runs
// these are opened up, and their true modes wait in a file. So a reader never
// has to chmod anything, and a crash cannot lose a mode.

// access returns the mode bits that cordon needs on an entry.
func access(kind fsx.Kind) uint32 {
	switch kind {
	case fsx.File:
		return 0o400
	case fsx.Directory:
		return 0o700
	default:
		return 0
	}
}

func (s *Store) readModes() (map[string]uint32, error) {
	_, items, err := readPlain(s.file("modes"), "modes")
	if err != nil {
		return nil, ignoreMissing(err)
	}
	modes := make(map[string]uint32, len(items))
	for _, item := range items {
		octal, path, _ := strings.Cut(item, " ")
		mode, err := strconv.ParseUint(octal, 8, 12)
		if err != nil {
			return nil, stored.Damaged(s.file("modes"), err)
		}
		modes[path] = uint32(mode)
	}
	return modes, nil
}

// noteMode records the true mode of an upper entry. The last note counts.
func (s *Store) noteMode(path string, mode uint32) error {
	f, err := os.OpenFile(s.file("modes"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	info, err := f.Stat()
	if err == nil {
		item := plainItems(fmt.Sprintf("%o %s", mode, path))
		if info.Size() == 0 {
			item = plainHeader("modes", 0) + item
		}
		if _, err = f.WriteString(item); err != nil {
			err = errors.Join(err, f.Truncate(info.Size()))
		}
	}
	return errors.Join(err, f.Close())
}

// restoreModes gives opened entries their true modes back, for a run.
func (s *Store) restoreModes() error {
	modes, err := s.readModes()
	if modes == nil {
		return err
	}
	t, err := s.openTrees()
	if err != nil {
		return err
	}
	defer t.close()
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(modes))) {
		if err := t.upper.Chmod(path, modes[path]); ignoreMissing(err) != nil {
			return err
		}
	}
	return os.Remove(s.file("modes"))
}

// openUp sets n.mode to the entry's true mode, and when the scan may write,
// makes the entry accessible.
func (sc *scanner) openUp(n *node, dir *fsx.Dir, name string) (err error) {
	need := access(n.upper.Kind)
	mode, noted := sc.modes[n.path]
	if !noted {
		var linked bool
		if mode, linked = sc.opened[n.upper.Ino]; !linked {
			mode = n.upper.Mode
		}
	}
	n.mode = mode
	locked := n.upper.Mode&need != need
	switch {
	case mode&need == need && !locked:
		return nil
	case !sc.write:
		sc.set.untidy = sc.set.untidy || locked
		return nil
	case !noted:
		if err := sc.store.noteMode(n.path, mode); err != nil {
			return err
		}
	}
	sc.opened[n.upper.Ino] = mode // for other hard links to it
	if locked {
		if err = dir.Chmod(name, n.upper.Mode|need); err == nil {
			n.upper, err = dir.Lstat(name)
		}
	}
	return err
}
