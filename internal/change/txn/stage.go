package txn

import (
	"errors"
	"fmt"
	"strconv"

	"cordon/internal/fsx"
)

// stage makes each new entry under a temporary name.
func (t *txn) stage() error {
	return t.each(true, func(e *Edit) bool { return e.moved(e.New) }, func(s step) error {
		err := s.beside("new", func(dir *fsx.Dir, name string) (err error) {
			switch {
			case s.From != 0:
				err = s.bringBack(dir, name)
			case s.New.Kind == fsx.Whiteout:
				err = dir.MakeWhiteout(name)
			default:
				err = s.create(dir, name, s.Source)
			}
			if err == nil {
				s.New, err = dir.Lstat(name)
				s.New.Ctime = 0 // the rename will change it
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("write %s: %w", s.Path, err)
		}
		return nil
	})
}

// bringBack stages what the previous transaction kept.
func (s step) bringBack(dir *fsx.Dir, name string) error {
	kept := strconv.Itoa(s.From)
	if st, err := s.t.previous.Lstat(kept); err != nil || st.Kind != fsx.Absent {
		return errors.Join(err, s.t.previous.Rename(kept, dir, name))
	}
	err := s.create(dir, name, func() (*fsx.Content, error) { return s.t.previous.Open(kept + ".copy") })
	if err != nil {
		return err
	}
	return dir.SetMtime(name, s.New.Mtime)
}

func (s step) create(dir *fsx.Dir, name string, source func() (*fsx.Content, error)) error {
	content, err := source()
	if err != nil {
		return err
	}
	defer content.Close()
	if content.Size <= sumLimit {
		if s.Sum, err = content.Sum(); err != nil {
			return err
		}
	}
	if err := dir.Put(name, s.New.Kind, content, s.t.syncsEach()); err != nil {
		return err
	}
	if s.Owned {
		if err := chown(dir, name, s.New); err != nil {
			return err
		}
	}
	if s.New.Kind == fsx.Link {
		return nil
	}
	return dir.Chmod(name, s.New.Mode)
}

// keepCopy keeps an old entry that cannot be renamed into the folder.
func (s step) keepCopy(dir *fsx.Dir, name string) error {
	unreadable := s.Old.Kind == fsx.File && s.Old.Mode&0o400 == 0
	if unreadable {
		if err := dir.Chmod(name, s.Old.Mode|0o400); err != nil {
			return err
		}
	}
	content, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer content.Close()
	return s.t.keep.Put(s.kept()+".copy", s.Old.Kind, content, s.t.syncsEach())
}
