package git

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"cordon/internal/sys"
)

// Limits on what is read from a repository, which may be a stranger's.
const (
	maxPointer = 8 << 10 // .git, HEAD, commondir, a loose ref
	maxConfig  = 16 << 20
	maxIndex   = 2 << 30
)

// openRegular opens a file without waiting for the other end of a FIFO.
func openRegular(path string) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is %w", path, errIrregular)
	}
	if err != nil {
		_ = f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

var errIrregular = errors.New("not a regular file")

func readFile(path string, limit int64) ([]byte, error) {
	f, info, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info.Size() > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", path, limit)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(f, data)
	return data, err
}

// readLine reads a file that holds one name or path.
func readLine(path string) (string, error) {
	data, err := readFile(path, maxPointer)
	return strings.TrimRight(string(data), "\r\n"), err
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// resolve returns the real path of name, read from dir. It does not clean the
// path first: ".." after a link means the parent of the link's target.
func resolve(dir, name string) (string, error) {
	if !filepath.IsAbs(name) {
		name = dir + "/" + name
	}
	return sys.Resolve(name)
}

// within reports whether path is dir or lies beneath it. Both are clean.
func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
