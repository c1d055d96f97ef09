package boxed

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
)

// resolve follows the links in a path, whose end need not exist.
func resolve(path string) (string, error) {
	to, err := fsx.Resolve(path, func(path string) (string, error) {
		target, _ := os.Readlink(path) // what cannot be read here cannot be opened either
		return target, nil
	})
	return to, plain(path, err)
}

// openRegular opens nothing that could block or that has no end.
func openRegular(path string, flag int) (*os.File, fs.FileInfo, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, nil, plain(path, err)
	}
	kind := "a device"
	switch info.Mode().Type() {
	case 0:
		f, err := os.OpenFile(path, flag|syscall.O_NONBLOCK|unix.O_NOFOLLOW, 0)
		return f, info, plain(path, err)
	case fs.ModeDir:
		kind = "a directory"
	case fs.ModeNamedPipe:
		kind = "a FIFO"
	case fs.ModeSocket:
		kind = "a socket"
	case fs.ModeSymlink:
		kind = "a link"
	}
	return nil, nil, fmt.Errorf("%s is %s, not a regular file", path, kind)
}

// plain leaves the system call's name out of an error.
func plain(path string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		if errno == syscall.EROFS {
			return fmt.Errorf("%s: %w: the box's policy does not let it be written", path, errno)
		}
		return fmt.Errorf("%s: %w", path, errno)
	}
	return err
}

func readFile(path string) ([]byte, error) {
	f, info, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var data bytes.Buffer
	if info.Size() <= MaxFile {
		data.Grow(int(info.Size()) + bytes.MinRead)
		_, err = data.ReadFrom(io.LimitReader(f, MaxFile+1))
	}
	if max(info.Size(), int64(data.Len())) > MaxFile {
		return nil, fmt.Errorf("%s is larger than %s; use head, sed or grep in bash", path, text.Size(MaxFile))
	}
	return data.Bytes(), plain(path, err)
}

// IsBinary reports whether data is no text, once text.UTF8 has decoded it.
func IsBinary(data []byte) bool { return bytes.IndexByte(data, 0) >= 0 }

// write replaces a file in one step, so that a full disk or a kill leaves the old one.
func (r Request) write() error {
	if r.Replaces != "" {
		if old, err := readFile(r.Path); err != nil || fsx.Sum(old) != r.Replaces {
			return fmt.Errorf("%s changed meanwhile, so nothing was written; read it again", r.Path)
		}
	}
	// Opening it shows that its own permissions allow a write.
	f, info, err := openRegular(r.Path, os.O_WRONLY)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(r.Path), 0o755); err == nil {
			err = fsx.ReplaceUnsynced(r.Path, r.Content, 0o644)
		}
		return plain(r.Path, err)
	} else if err != nil {
		return err
	}
	err = fsx.ReplaceUnsynced(r.Path, r.Content, info.Mode().Perm())
	if errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission) {
		// The file can be written, but its directory cannot.
		if _, err = f.Write(r.Content); err == nil {
			err = f.Truncate(int64(len(r.Content)))
		}
	}
	return plain(r.Path, errors.Join(err, f.Close()))
}
