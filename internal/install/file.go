package install

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/sys"
	"cordon/internal/sys/unix"
	"cordon/internal/view"
)

const maxFile = 4 << 20

// file is one of a harness's files, as it was read.
type file struct {
	path   string      // as the harness names it
	target string      // with no link in it
	info   fs.FileInfo // nil if it does not exist
	data   []byte
}

// Follow resolves every link in an absolute path, whose end need not exist.
func Follow(path string) (string, error) {
	return fsx.Resolve(path, func(path string) (string, error) {
		target, err := os.Readlink(path)
		if errors.Is(err, syscall.EINVAL) || errors.Is(err, fs.ErrNotExist) {
			return "", nil
		}
		return target, errors.Unwrap(err)
	})
}

// open reads a file that may be changed. The links of a project are a
// stranger's, so they may lead only to its other files.
func (s Site) open(path string, scope Scope) (*file, error) {
	if target, err := Follow(path); err == nil && scope == Project {
		if !view.Within(target, s.Project) || slices.Contains(strings.Split(target[len(s.Project):], "/"), ".git") {
			return nil, fault.New("%s leads out of the project's files, to %s", path, target).
				Hint("remove that link, or leave out --project")
		}
	}
	return read(path)
}

func read(path string) (*file, error) {
	f := &file{path: path}
	if err := f.load(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return f, nil
}

func (f *file) load() (err error) {
	if f.target, err = Follow(f.path); err != nil {
		return err
	}
	// Before it is opened, since opening a device or a pipe has effects.
	info, err := os.Stat(f.target)
	if err != nil {
		return errors.Unwrap(err)
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	if f.data, err = fsx.ReadRegular(f.target, fsx.NoFollow, maxFile); err == nil {
		f.info = info
	}
	return err
}

// refuse is the error for content that cannot be edited.
func (f *file) refuse(cause error) error {
	return fault.New("%s stays as it is: %w", f.path, cause).Hint("mend or move the file, and try again")
}

// missingDirs lists the directories that write would make, the deepest first.
func (f *file) missingDirs() (dirs []string) {
	for dir := filepath.Dir(f.target); ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			return dirs
		}
		dirs = append(dirs, dir)
	}
}

// write keeps the file's mode, owner and other names.
func (f *file) write(data []byte) (err error) {
	if bytes.Equal(data, f.data) {
		return nil
	}
	switch {
	case f.info == nil:
		if err = os.MkdirAll(filepath.Dir(f.target), 0o755); err == nil {
			err = fsx.Replace(f.target, data, 0o600)
		}
	case f.replaceable():
		err = fsx.Replace(f.target, data, f.info.Mode())
	default:
		err = f.overwrite(data)
	}
	if err != nil {
		return fault.New("cannot write %s: %w", f.path, err).
			Hint("let your user write %s and its directory; if a tool generates that file, put a copy in its place first", f.target)
	}
	return nil
}

// replaceable reports whether a new file of ours would be the same to everyone.
func (f *file) replaceable() bool {
	st := f.info.Sys().(*sys.Stat)
	return st.Nlink == 1 && int(st.Uid) == os.Geteuid() && int(st.Gid) == os.Getegid()
}

// overwrite puts the old content back if the new does not fit on the disk.
func (f *file) overwrite(data []byte) error {
	w, err := os.OpenFile(f.target, os.O_WRONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	put := func(data []byte) error {
		if _, err := w.WriteAt(data, 0); err != nil {
			return err
		}
		return errors.Join(w.Truncate(int64(len(data))), w.Sync())
	}
	if err = put(data); err != nil {
		_ = put(f.data)
	}
	return errors.Join(err, w.Close())
}
