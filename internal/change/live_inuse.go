package change

import (
	"cordon/internal/change/stored"
	"cordon/internal/change/txn"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/text"
)

// refuseInUse refuses edits that would take from a live box what a process there
// has hold of. That process would go on writing, into the undo folder.
func (s *Store) refuseInUse(t trees, edits []*txn.Edit) error {
	var dirs []string
	for _, e := range edits {
		p := string(e.Path)
		switch {
		case e.Side != txn.Upper:
		case e.Old.Kind == fsx.Directory && e.New.Kind != fsx.Directory:
			dirs = append(dirs, p)
		case e.Old.Kind == fsx.File && e.Old.Mode&0o400 != 0:
			if dir, name, _ := t.upper.Parent(p); dir.IsOpen(name) {
				return fault.New("%s is open in the box, so nothing was changed", text.Shell(p)).
					Hint("try again when the program there has closed it, or name other paths")
			}
		}
	}
	if len(dirs) == 0 {
		return nil
	}
	used, err := s.view.InUse(s.cfg.Project)
	for _, dir := range dirs {
		for _, p := range used {
			if within(p, dir) {
				return fault.New("%s is in use in the box, so nothing was changed", text.Shell(dir)).
					Hint("try again when the program there has left it, or name other paths")
			}
		}
	}
	return err
}

// dropCopies returns the edits that remove the copies of the host's entries that
// a live box was given at and below p, and whether that is all that it has there.
func dropCopies(t trees, p string) (edits []*txn.Edit, all bool) {
	own, _ := t.upper.Lstat(p)
	whole := []*txn.Edit{{Side: txn.Upper, Path: stored.Path(p), Old: own, Whole: own.Kind == fsx.Directory}}
	if own.Kind != fsx.Directory {
		if txn.Mirrors(t.upper, t.host, p) {
			return whole, true
		}
		return nil, false
	}
	entries, err := t.upper.List(p)
	if host, _ := t.host.Lstat(p); err != nil || host.Kind != fsx.Directory {
		return nil, false
	}
	all = true
	for _, e := range entries {
		more, copied := dropCopies(t, p+"/"+e.Name)
		edits, all = append(edits, more...), all && copied
	}
	if all {
		return whole, true
	}
	return edits, false
}
