package change

import (
	"errors"
	"io/fs"
	"slices"

	"cordon/internal/change/stored"
	"cordon/internal/change/txn"
	"cordon/internal/fsx"
)

// ErrNothingToUndo says that the box has no apply or discard left to take back.
var ErrNothingToUndo = errors.New("nothing to undo")

// ChangedError lists the paths whose change stopped an apply, discard or undo.
type ChangedError = txn.ChangedError

// Undone describes what an undo took back.
type Undone struct {
	Action  string    // "apply" or "discard"
	Changes []*Change // pending again; only Path and Status are set
}

// Undo takes back the last apply or discard: the project gets back what it had,
// and the changes are pending again. It does nothing, and returns a
// ChangedError, if the host or the box has since changed one of those paths.
func (s *Store) Undo() (*Undone, error) {
	if _, err := s.Recover(); err != nil {
		return nil, err
	}
	next, err := s.readLedger()
	if err != nil {
		return nil, err
	}
	undone := &Undone{}
	var paths []string
	var stayed []*undoItem
	locked := map[string]uint32{}
	head, err := stored.Read[summary](s.file("undo/before"), "before", func(item *undoItem) {
		path := string(item.Path)
		if now := next.records[path]; item.Dir && now != nil && now.Dir {
			item.Covered = now.Covered // it says how a live box's directory is now
		}
		next.records[path] = &item.record
		if item.Stayed.Kind != fsx.Absent {
			stayed = append(stayed, item)
		}
		if item.Status != "" {
			undone.Changes, paths = append(undone.Changes, &Change{Path: path, Status: item.Status}), append(paths, path)
		}
		if item.Locked != nil {
			locked[path] = *item.Locked
		}
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNothingToUndo
	} else if err != nil {
		return nil, err
	}
	undone.Action = head.known(head.Action)
	slices.SortFunc(undone.Changes, byPath)

	lock, err := s.lockProject()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	t, err := s.openTrees()
	if err != nil {
		return nil, err
	}
	defer t.close()
	edits, err := s.place(t).Inverse(unshed(t, stayed)...)
	if err != nil {
		return nil, err
	}
	modes, err := s.modesAfter(edits, locked)
	if err != nil {
		return nil, err
	}
	if err := s.transact(t, newReceipt("undo", head, undone.Changes), edits, next, modes, func(string) error { return nil }); err != nil {
		return nil, err
	}
	if head.Action == "apply" {
		s.restamp(t.host, paths)
	}
	return undone, nil
}

// modesAfter returns the true modes to note for the upper entries that edits
// bring back: those that were opened up, and those with a note now out of date.
func (s *Store) modesAfter(edits []*txn.Edit, locked map[string]uint32) (map[string]uint32, error) {
	noted, err := s.readModes()
	modes := map[string]uint32{}
	for path, mode := range locked {
		modes[path] = mode
	}
	for _, e := range edits {
		path := string(e.Path)
		_, isLocked := locked[path]
		if _, stale := noted[path]; stale && !isLocked && e.Side == txn.Upper && access(e.New.Kind) != 0 {
			modes[path] = e.New.Mode
		}
	}
	return modes, err
}

// LastTag returns the tag of the apply or discard that Undo would take back.
func (s *Store) LastTag() (string, error) {
	head, err := stored.Read[summary](s.file("undo/before"), "before", func(*struct{}) {})
	return head.Tag, ignoreMissing(err)
}

// ForgetUndo frees what an undo would need.
func (s *Store) ForgetUndo() error { return s.drop("undo") }
