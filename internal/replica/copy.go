package replica

import (
	"errors"
	"io"
	"os"

	"cordon/internal/fsx"
)

// syncSingly is how many copies are synced one by one. Past that, one sync of
// the whole file system is cheaper.
const syncSingly = 32

// copier makes files, and sees to it that they are durable. A copy that a
// power cut had emptied would pass for the box's work.
type copier struct {
	uid     uint32
	written int
}

func newCopier() copier { return copier{uid: uint32(os.Geteuid())} } //nolint:gosec // A uid has 32 bits.

// unreadableError is a failure on the side of the source.
type unreadableError struct{ error }

func (e unreadableError) Unwrap() error { return e.error }

// copy copies the file or link that st describes to a name that is free.
func (c *copier) copy(from *fsx.Dir, name string, st fsx.Stat, to *fsx.Dir) error {
	content, err := from.Open(name)
	if err != nil {
		return unreadableError{err}
	}
	defer content.Close()
	content.ReaderAt = sourceReader{content.ReaderAt}
	if err = c.create(content, st, to, name); errors.Is(err, fsx.ErrChanged) {
		return unreadableError{err}
	}
	return err
}

// sourceReader tells a failed read from a failed write.
type sourceReader struct{ io.ReaderAt }

func (r sourceReader) ReadAt(b []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(b, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		err = unreadableError{err}
	}
	return n, err
}

// create makes a file or link with the kind, permissions and mtime of st. The
// set-id bits stay behind, since the copy may have another owner.
func (c *copier) create(content *fsx.Content, st fsx.Stat, to *fsx.Dir, name string) error {
	if st.Kind == fsx.Link {
		target, err := io.ReadAll(io.LimitReader(content.Reader(), 4096))
		if err == nil {
			err = to.Symlink(string(target), name)
		}
		if err != nil {
			return err
		}
		return to.SetMtime(name, st.Mtime)
	}
	f, err := to.CreateCopy(name, content)
	if err != nil {
		return err
	}
	err = errors.Join(f.Chmod(os.FileMode(st.Perm())), to.SetMtime(name, st.Mtime))
	if c.written++; err == nil && c.written <= syncSingly {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// share puts one of the box's own files in the other of upper and tree: the
// same file if link allows it, else a copy, whatever its mode.
func (c *copier) share(from *fsx.Dir, name string, st fsx.Stat, to *fsx.Dir, link bool) error {
	if link && st.UID == c.uid && from.Link(name, to, name) == nil {
		return nil
	}
	if st.Kind != fsx.File || st.Mode&0o400 != 0 {
		return c.copy(from, name, st, to)
	}
	if err := from.Chmod(name, st.Mode|0o400); err != nil {
		return err
	}
	return errors.Join(c.copy(from, name, st, to), from.Chmod(name, st.Mode))
}

// flush finishes making the copies durable. dir is on their file system.
func (c *copier) flush(dir *fsx.Dir) error {
	if c.written > syncSingly {
		return dir.SyncAll()
	}
	return nil
}
