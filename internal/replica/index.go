package replica

import (
	"cordon/internal/fsx"
	"cordon/internal/git"
)

const (
	indexPath = ".git/index"
	maxIndex  = 256 << 20
)

// restatIndex points a fresh copy of git's index at the copies of the files.
// Their inode numbers and ctimes are new, so git would hash every one again.
// Only an entry that matches the file that was copied is changed.
func (b *builder) restatIndex(home *fsx.Dir, top *node) error {
	n := top.find(indexPath)
	if !b.freshIndex || n.copy.Kind != fsx.File || top.child(".git").copy.Mode&0o700 != 0o700 {
		return nil
	}
	tree := fsx.NewTree(home)
	defer tree.Reset()
	return tree.At(treeName+"/"+indexPath, func(dir *fsx.Dir, name string) error {
		index, err := dir.ReadFile(name, maxIndex)
		if err != nil || !git.Restat(index, top.moved) {
			return nil //nolint:nilerr // The plain copy serves, only more slowly.
		}
		err = b.replace(n, layers{tree: dir}, func() error { return b.create(fsx.Bytes(index), n.copy, dir, name) })
		b.newest = max(b.newest, n.copy.Ctime)
		return err
	})
}

//nolint:gosec // The index cuts its numbers to 32 bits.
func (n *node) moved(e git.Entry) (git.Inode, bool) {
	if n = n.find(e.Path); n == nil || n.source.Kind == fsx.Absent {
		return git.Inode{}, false
	}
	s := n.source
	same := s.Ctime == e.Ctime.UnixNano() && s.Mtime == e.Mtime.UnixNano() && uint32(s.Ino) == e.Ino && uint32(s.Size) == e.Size
	return git.Inode{Ctime: n.copy.Ctime, Ino: n.copy.Ino, UID: n.copy.UID, GID: n.copy.GID}, same
}
