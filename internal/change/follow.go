package change

import (
	"errors"
	"os"
	"slices"

	"cordon/internal/fsx"
)

// follow brings what the host has done to pending files into the box, before a
// run. A stale copy would look to git in the box like the undoing of the host's
// edit, and a commit made there would undo it in earnest.
//
// What is pending stays the same. A file is replaced before its base is, so
// after a crash both sides have the host's edit, and that merges.
func (s *Store) follow(hidden []string) error {
	if moved, err := s.hostHasMoved(); !moved {
		return err
	}
	// This drops the files that the host has caught up with.
	if _, err := s.settle(nil, false); err != nil {
		return err
	}
	set, err := s.scan(nil, false, Options{})
	if err != nil {
		return err
	}
	defer set.Close()
	bases, rebased := &pack{dir: s.file("bases")}, false
	for _, c := range set.Changes {
		if !c.Merges || slices.ContainsFunc(hidden, func(dir string) bool { return within(c.Path, dir) }) {
			continue
		}
		// A file that cannot be rewritten, as on a full disk, still merges in an apply.
		rebased = set.rebase(c.node, bases) == nil || rebased
	}
	if bases.close(); !rebased {
		return nil
	}
	return set.ledger.write(s.file("ledger"))
}

// hostHasMoved reports whether the host may have changed a pending file, at
// the cost of one stat for each.
func (s *Store) hostHasMoved() (bool, error) {
	l, err := s.readLedger()
	for path, r := range l.records {
		if r.Based && !r.Dir && r.Base.Kind != fsx.Directory {
			if now, _ := fsx.Lstat(s.cfg.Project + "/" + path); now != r.Base.Stat {
				return err == nil, err
			}
		}
	}
	return false, err
}

// rebase gives the box the merge of its file with the host's, and makes the
// host's the base.
func (set *Set) rebase(n *node, bases *pack) error {
	m, perm := set.merge(n), n.mergedPerm()
	now, _ := set.host.Lstat(n.path)
	if need := access(fsx.File); m.conflict != "" || now != n.host || n.mode&perm&need == 0 {
		return ErrConflict
	}
	f, err := os.OpenFile(set.store.file("merged"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(m.content)
	if os.Geteuid() == 0 {
		err = errors.Join(err, f.Chown(int(n.upper.UID), int(n.upper.GID)))
	}
	if err = errors.Join(err, f.Chmod(os.FileMode(perm)), f.Sync(), f.Close()); err != nil {
		return err
	}
	store, err := fsx.Open(set.store.cfg.Dir)
	if err != nil {
		return err
	}
	defer store.Close()
	err = set.upper.At(n.path, func(dir *fsx.Dir, name string) error {
		return errors.Join(store.Replace("merged", dir, name), dir.Sync())
	})
	if err != nil {
		return err
	}
	n.base, n.unlike = base{Stat: n.host}, false
	set.keepBase(n, bases)
	set.ledger.records[n.path] = n.record()
	return nil
}
