package txn

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"cordon/internal/change/stored"
	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
)

// syncEach is the number of edits up to which each file and directory is
// synced. Past it one sync of the file system is cheaper.
const syncEach = 100

func (t *txn) syncsEach() bool { return len(t.edits) <= syncEach }

// Commit carries out the edits, in the folder p.Dir, which the caller has
// made. If it fails the caller calls Resolve.
func (p Place) Commit(action string, edits []*Edit) error {
	t := &txn{Place: p, head: Head{ID: rand.Text()[:10], Action: action}, edits: edits}
	defer t.close()
	for _, phase := range []func() error{
		t.open,
		t.complete,
		func() error { return t.write("staging") },
		t.openDirs,
		t.stage,
		t.sync,
		func() error { return t.write("swapping") },
		t.verify,
		t.takeOld,
		t.placeNew,
		t.sync,
		func() error { return t.setDirModes(func(e *Edit) fsx.Stat { return e.New }) }, // while it can still fail
		func() error { return t.keep.Rename("swapping", t.keep, "done") },
		func() error { return t.keep.Sync() },
		t.finish,
	} {
		if err := phase(); err != nil {
			return err
		}
	}
	return nil
}

// complete chooses where each edit is staged, and adds an edit for each
// read-only directory that must be opened up for the while.
func (t *txn) complete() error {
	byPath := make(map[key]*Edit, len(t.edits))
	for _, e := range t.edits {
		byPath[key{e.Side, e.path()}] = e
	}
	slices.SortFunc(t.edits, compareEdits)
	checked := map[key]bool{}
	for _, e := range t.edits {
		dir := key{e.Side, path.Dir(e.path())}
		for above := byPath[dir]; above != nil && !above.inPlace(); above = byPath[dir] {
			dir.path = path.Dir(dir.path)
		}
		if e.Stage = 0; dir.path != "." {
			e.Stage = len(dir.path) + 1
		}
		if e.inPlace() || byPath[dir] != nil || checked[dir] {
			continue
		}
		checked[dir] = true
		// If it cannot be reached yet, it lies below one that is opened up.
		if st, _ := t.Trees[e.Side].Lstat(dir.path); st.Kind == fsx.Directory && locked(st) {
			t.edits = append(t.edits, &Edit{Side: e.Side, Path: stored.Path(dir.path), Old: st, New: st})
		}
	}
	slices.SortFunc(t.edits, compareEdits)
	return nil
}

func locked(dir fsx.Stat) bool { return dir.Mode&0o700 != 0o700 }

// openDirs makes the directories of the transaction writable.
func (t *txn) openDirs() error {
	return t.each(true, func(e *Edit) bool {
		return e.Old.Kind == fsx.Directory && locked(e.Old) || e.New.Kind == fsx.Directory && locked(e.New)
	}, func(s step) error {
		now, err := s.dir.Lstat(s.name)
		if err != nil || now.Kind != fsx.Directory || !locked(now) {
			return err
		}
		return s.dir.Chmod(s.name, now.Mode|0o700)
	})
}

// setDirModes gives each directory the mode of one side of its edit.
func (t *txn) setDirModes(side func(*Edit) fsx.Stat) error {
	return t.each(false, func(e *Edit) bool { return side(e).Kind == fsx.Directory }, func(s step) error {
		now, err := s.dir.Lstat(s.name)
		mode := side(s.Edit).Mode
		if s.Old.Kind != fsx.Directory {
			mode |= now.Mode & unix.S_ISGID // as inherited from its parent
		}
		if err != nil || now.Kind != fsx.Directory || now.Mode == mode {
			return err
		}
		return s.dir.Chmod(s.name, mode)
	})
}

// verify checks, as late as it can, that all is as the edits expect.
func (t *txn) verify() error {
	var changed []string
	err := t.each(true, func(*Edit) bool { return true }, func(s step) error {
		now, err := s.dir.Lstat(s.name)
		if !s.isOld(now) || s.Side == Host && s.moved(now) && s.Old.Ctime != 0 && now.Ctime != s.Old.Ctime {
			changed = append(changed, s.path())
		}
		return err
	})
	if err == nil && changed != nil {
		return &ChangedError{changed}
	}
	return err
}

func (e *Edit) isOld(now fsx.Stat) bool {
	if now.Kind == fsx.File || now.Kind == fsx.Link {
		return now.Moved(e.Old)
	}
	return now.Kind == e.Old.Kind
}

// takeOld moves old entries out of the way. Each is checked once more where
// it lands, which catches an editor that saved just before the rename.
func (t *txn) takeOld() error {
	return t.each(false, func(e *Edit) bool { return e.Old.Kind != fsx.Absent && !e.inPlace() }, func(s step) error {
		if !s.moved(s.Old) {
			return s.blame(s.dir.Rmdir(s.name))
		}
		take := func(dir *fsx.Dir, name string) error {
			if err := s.dir.Rename(s.name, dir, name); err != nil {
				return s.blame(err)
			}
			now, err := dir.Lstat(name)
			if err == nil && !s.isOld(now) {
				return &ChangedError{[]string{s.path()}}
			}
			return err
		}
		err := take(t.keep, s.kept())
		if !errors.Is(err, unix.EXDEV) {
			return err
		}
		return s.beside("old", func(dir *fsx.Dir, name string) error {
			if err := take(dir, name); err != nil {
				return err
			}
			return s.keepCopy(dir, name)
		})
	})
}

func (t *txn) placeNew() error {
	return t.each(true, func(e *Edit) bool { return e.New.Kind != fsx.Absent && !e.inPlace() }, func(s step) error {
		if !s.moved(s.New) {
			return s.blame(s.mkdir(s.New, s.Owned))
		}
		return s.beside("new", func(dir *fsx.Dir, name string) error { return s.blame(dir.Rename(name, s.dir, s.name)) })
	})
}

func (s step) mkdir(st fsx.Stat, owned bool) error {
	if err := s.dir.Mkdir(s.name); err != nil || !owned {
		return err
	}
	return chown(s.dir, s.name, st)
}

// chown does what it may: only root can give an entry away, and then only to
// an id that its namespace and the file system know.
func chown(dir *fsx.Dir, name string, st fsx.Stat) error {
	uid := int(st.UID)
	if os.Geteuid() != 0 {
		uid = -1
	}
	err := dir.Chown(name, uid, int(st.GID))
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EINVAL) {
		return nil
	}
	return err
}

// blame words the errors that come of someone else's change.
func (s step) blame(err error) error {
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return &ChangedError{[]string{s.path()}}
	}
	return err
}

// sync makes what was done so far durable.
func (t *txn) sync() error {
	if !t.syncsEach() {
		return errors.Join(t.Trees[Host].Root().SyncAll(), t.keep.SyncAll())
	}
	synced := map[key]bool{}
	err := t.each(true, func(e *Edit) bool {
		dir := key{e.Side, path.Dir(e.path())}
		seen := synced[dir]
		synced[dir] = true
		return !seen
	}, func(s step) error {
		if s.dir == nil {
			return nil
		}
		return s.dir.Sync()
	})
	if err != nil {
		return fmt.Errorf("make the changes durable: %w", err)
	}
	return t.keep.Sync()
}
