package txn

import (
	"errors"
	"io/fs"
	"strconv"

	"cordon/internal/fsx"
)

// Outcome is what became of a transaction.
type Outcome struct {
	Head
	Committed bool
	// Edits lists the edits of a transaction that was rolled back.
	Edits []*Edit
	// Displaced lists where old entries went that could not go back, because
	// someone had put something else in their place.
	Displaced []string
}

// Resolve finishes the transaction in p.Dir if it was committed, and rolls it
// back if not. It may be interrupted and called again. The caller
// disposes of the folder.
func (p Place) Resolve() (o Outcome, err error) {
	t := &txn{Place: p}
	defer t.close()
	if err := t.open(); err != nil {
		return o, err
	}
	for _, state := range []string{"done", "swapping", "staging"} {
		if t.head, t.edits, err = readEdits(p.Dir + "/" + state); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return o, err
		}
		if o.Head, o.Committed = t.head, state == "done"; o.Committed {
			return o, t.finish()
		}
		o.Edits = t.edits
		return o, t.rollBack(&o, state == "swapping")
	}
	return o, nil
}

// finish removes the old entries of which the folder has a copy, and gives
// directories their modes, which may forbid that.
func (t *txn) finish() error {
	if err := t.openDirs(); err != nil {
		return err
	}
	err := t.each(true, func(e *Edit) bool { return e.Side == Host && e.moved(e.Old) }, func(s step) error {
		if err := s.beside("old", (*fsx.Dir).Unlink); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	return t.setDirModes(func(e *Edit) fsx.Stat { return e.New })
}

func (t *txn) rollBack(o *Outcome, swapping bool) error {
	if err := t.openDirs(); err != nil {
		return err
	}
	if swapping {
		if err := t.each(false, func(e *Edit) bool { return e.New.Kind != fsx.Absent && !e.inPlace() }, step.withdraw); err != nil {
			return err
		}
	}
	// Staged entries go first, since that frees the space for directories.
	if err := t.each(true, func(e *Edit) bool { return e.moved(e.New) }, step.unstage); err != nil {
		return err
	}
	if swapping {
		err := t.each(true, func(e *Edit) bool { return e.Old.Kind != fsx.Absent && !e.inPlace() }, func(s step) error {
			return s.putBack(o)
		})
		if err != nil {
			return err
		}
	}
	if err := t.sync(); err != nil {
		return err
	}
	return t.setDirModes(func(e *Edit) fsx.Stat { return e.Old })
}

// withdraw takes a new entry out again, unless someone has changed it.
func (s step) withdraw() error {
	now, err := s.dir.Lstat(s.name)
	switch {
	case err != nil || now.Kind != s.New.Kind:
		return err
	case !s.moved(now):
		if err := s.dir.Rmdir(s.name); !errors.Is(err, fs.ErrExist) { // not empty
			return err
		}
		return nil
	case now.Ino != s.New.Ino || !s.holdsNew(s.dir, s.name, now):
		return nil
	case s.From == 0:
		return s.dir.Unlink(s.name)
	}
	return s.beside("new", func(dir *fsx.Dir, name string) error { return s.dir.Rename(s.name, dir, name) })
}

// unstage removes a staged entry, or returns it to the previous transaction.
func (s step) unstage() error {
	return s.beside("new", func(dir *fsx.Dir, name string) error {
		if st, err := dir.Lstat(name); st.Kind == fsx.Absent {
			return err
		}
		kept := strconv.Itoa(s.From)
		if copied, _ := s.t.previous.Lstat(kept + ".copy"); s.From == 0 || copied.Kind != fsx.Absent {
			return dir.Unlink(name)
		}
		return dir.Rename(name, s.t.previous, kept)
	})
}

// putBack returns an old entry to its path, if it has left it.
func (s step) putBack(o *Outcome) error {
	if !s.moved(s.Old) {
		if err := s.mkdir(s.Old, true); !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	restore := func(dir *fsx.Dir, name string) error {
		st, err := dir.Lstat(name)
		if st.Kind == fsx.Absent {
			return err
		}
		if st.Kind == fsx.File && st.Ino == s.Old.Ino && st.Mode == s.Old.Mode|0o400 && st.Mode != s.Old.Mode {
			if err := dir.Chmod(name, s.Old.Mode); err != nil { // keepCopy opened it up
				return err
			}
		}
		if err = dir.Rename(name, s.dir, s.name); !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		to, at := s.dir, s.path()[:len(s.Path)-len(s.name)]
		if to == nil {
			to, at = s.t.Trees[s.Side].Root(), ""
		}
		saved := s.name[:min(len(s.name), 200)] + ".cordon-saved-" + s.t.head.ID + "-" + s.kept()
		o.Displaced = append(o.Displaced, at+saved)
		return dir.Rename(name, to, saved)
	}
	if err := restore(s.t.keep, s.kept()); err != nil {
		return err
	}
	return s.beside("old", restore)
}
