package git

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"cordon/internal/fsx"
	"cordon/internal/sys"
)

// Limits on what is read from a repository, which may be a stranger's.
const (
	maxPointer = 8 << 10 // .git, HEAD, commondir, a loose ref
	maxConfig  = 16 << 20
	maxIndex   = 2 << 30
)

func readFile(path string, limit int64) ([]byte, error) {
	return fsx.ReadRegular(path, fsx.Follow, limit)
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
