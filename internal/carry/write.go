package carry

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"cordon/internal/fsx"
)

// syncSingly is how many files are synced one by one. Past that, one sync of the
// whole file system is cheaper.
const syncSingly = 32

// blobs is a folder of contents, each named by its hash. One that is still
// arriving has the suffix, so no name ever holds a part.
type blobs string

const partSuffix = ".part"

func (b blobs) path(h hash) string { return filepath.Join(string(b), h.hex()) }

// lacking returns those of the files that are not here, and how much of each is.
func (b blobs) lacking(files []want) (wants []want, size int64) {
	for _, w := range files {
		if info, err := os.Lstat(b.path(w.Hash)); err == nil && info.Size() == w.Size {
			continue
		}
		if info, err := os.Lstat(b.path(w.Hash) + partSuffix); err == nil && info.Size() <= w.Size {
			w.Offset = info.Size()
		}
		wants, size = append(wants, w), size+onDisk(w.Size-w.Offset)
	}
	return wants, size
}

var errMismatch = errors.New("a file's content does not have its hash; it may have changed meanwhile")

// take stores the rest of a content. What it has read stays if from fails.
func (b blobs) take(w want, from io.Reader, buffer []byte) error {
	part := b.path(w.Hash) + partSuffix
	f, err := os.OpenFile(part, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	h := sha256.New()
	had, err := io.CopyBuffer(h, io.LimitReader(f, w.Offset), buffer)
	if err != nil {
		return err
	}
	got, err := io.CopyBuffer(io.MultiWriter(f, h), from, buffer)
	switch {
	case err != nil:
		return err
	case had+got != w.Size || hash(h.Sum(nil)) != w.Hash:
		return errors.Join(errMismatch, os.Remove(part))
	}
	if err := f.Truncate(w.Size); err != nil {
		return err
	}
	return os.Rename(part, b.path(w.Hash))
}

// sync makes some of the contents durable.
func (b blobs) sync(files []want) error {
	dir, err := fsx.Open(string(b))
	if err != nil {
		return err
	}
	defer dir.Close()
	if len(files) > syncSingly {
		return dir.SyncAll()
	}
	for _, w := range files {
		f, err := os.OpenFile(b.path(w.Hash), os.O_RDWR, 0)
		if err == nil {
			err = errors.Join(f.Sync(), f.Close())
		}
		if err != nil {
			return err
		}
	}
	return dir.Sync()
}

// writer takes steps.
type writer struct {
	from    blobs
	durable bool
	// after, if set, follows each step, and can end the work.
	after func(step) error
	// aside, if set, gets what the steps replace; see takeBack.
	aside *fsx.Dir

	singly bool
	buffer []byte
}

func (w *writer) write(top *fsx.Dir, steps []step) error {
	tree := fsx.NewTree(top)
	defer tree.Reset()
	w.singly, w.buffer = w.durable && len(steps) <= syncSingly, make([]byte, chunk)
	for i, s := range steps {
		err := tree.At(string(s.Path), func(dir *fsx.Dir, name string) error {
			if dir == nil {
				return os.ErrNotExist
			}
			if err := w.setAside(dir, name, i, s); err != nil {
				return err
			}
			if err := w.step(dir, name, s); err != nil || !w.singly {
				return err
			}
			return dir.Sync()
		})
		if err == nil && w.after != nil {
			err = w.after(s)
		}
		if err != nil {
			return fmt.Errorf("writing %+q: %w", s.Path, err)
		}
	}
	if w.durable && !w.singly {
		return top.SyncAll()
	}
	return nil
}

func (w *writer) step(dir *fsx.Dir, name string, s step) error {
	st, err := dir.Lstat(name)
	if err != nil {
		return err
	}
	stays := st.Kind == fsx.Directory && s.Kind == fsx.Directory
	if st.Kind != fsx.Absent && !stays {
		if err := dir.RemoveAll(name); err != nil {
			return err
		}
	}
	switch s.Kind {
	case fsx.File:
		return w.file(dir, name, s)
	case fsx.Link:
		return dir.Symlink(string(s.Target), name)
	case fsx.Whiteout:
		return dir.MakeWhiteout(name)
	case fsx.Directory:
		if !stays {
			err = dir.Mkdir(name)
		}
		if err == nil && s.Opaque {
			err = dir.SetOpaque(name)
		}
		if err == nil && (!stays || st.Perm() != s.Mode) {
			err = dir.Chmod(name, s.Mode&0o777|0o700)
		}
	default:
	}
	return err
}

// file checks the content again, since a power cut may have spoilt it.
func (w *writer) file(dir *fsx.Dir, name string, s step) error {
	f, err := dir.Create(name)
	if err != nil {
		return err
	}
	if s.Size > 0 {
		err = w.fill(f, s)
	}
	if err = errors.Join(err, f.Chmod(os.FileMode(s.Mode&0o777))); err == nil && w.singly {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func (w *writer) fill(f *os.File, s step) error {
	from, err := os.Open(w.from.path(s.Hash))
	if err != nil {
		return err
	}
	defer from.Close()
	h := sha256.New()
	n, err := io.CopyBuffer(io.MultiWriter(f, h), io.LimitReader(from, s.Size), w.buffer)
	if err == nil && (n != s.Size || !bytes.Equal(h.Sum(nil), []byte(s.Hash))) {
		return errors.Join(errMismatch, os.Remove(from.Name()))
	}
	return err
}
