package fsx

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"cordon/internal/sys/unix"
	"cordon/internal/text"
)

// Links says what becomes of a link at the end of a path. Those before the end
// are always followed, so the caller must trust them.
type Links int

// The two choices. With NoFollow a link is the error ELOOP.
const (
	Follow   Links = 0
	NoFollow Links = unix.O_NOFOLLOW
)

// ErrIrregular is in the error for a directory, a FIFO or a device.
var ErrIrregular = errors.New("not a regular file")

// OpenRegular opens a regular file for reading. It refuses anything else, and
// does not wait for the other end of a FIFO.
func OpenRegular(path string, links Links) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|int(links), 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is %w", path, ErrIrregular)
	}
	if err != nil {
		_ = f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// ReadRegular returns all of a regular file, which may be limit bytes at most.
func ReadRegular(path string, links Links, limit int64) ([]byte, error) {
	f, info, err := OpenRegular(path, links)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var data []byte
	if info.Size() <= limit {
		data, err = readStart(f, info, limit+1)
	}
	if max(info.Size(), int64(len(data))) > limit {
		return nil, fmt.Errorf("%s is over the limit of %s", path, text.Size(limit))
	}
	return data, err
}

// ReadStart returns the first n bytes of a regular file, or all if it has fewer.
func ReadStart(path string, links Links, n int64) ([]byte, error) {
	f, info, err := OpenRegular(path, links)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readStart(f, info, n)
}

// readStart takes the size for a hint: a file may grow, and those in /proc have none.
func readStart(f *os.File, info fs.FileInfo, n int64) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, min(info.Size(), n)+bytes.MinRead))
	_, err := data.ReadFrom(io.LimitReader(f, n))
	return data.Bytes(), err
}
