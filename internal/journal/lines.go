package journal

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
)

var (
	errTooLong = errors.New("the record is larger than the limit of 64 MiB")
	errTorn    = errors.New("its line is unfinished")
)

// lines reads a stretch of a log in no more memory than its longest line.
type lines struct {
	r    *bufio.Reader
	long []byte
}

func readLines(f io.ReaderAt, from, to int64) *lines {
	return &lines{r: bufio.NewReaderSize(io.NewSectionReader(f, from, to-from), int(min(to-from, 64<<10)))}
}

// next returns a line without its newline, valid until the next call. At the
// end it gives io.EOF, or errTorn with what there was of a last line.
func (l *lines) next() ([]byte, error) {
	line, err := l.r.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		l.long = append(l.long[:0], line...)
		for errors.Is(err, bufio.ErrBufferFull) && len(l.long) <= MaxRecord {
			line, err = l.r.ReadSlice('\n')
			l.long = append(l.long, line...)
		}
		line = l.long
	}
	switch line = bytes.TrimSuffix(line, []byte("\n")); {
	case len(line) > MaxRecord:
		return nil, errTooLong
	case errors.Is(err, io.EOF) && len(line) > 0:
		return line, errTorn
	}
	return line, err
}

// lastIndex returns where pattern last occurs in f between from and to, or -1.
func lastIndex(f io.ReaderAt, from, to int64, pattern string) (int64, error) {
	for size := int64(1 << 10); ; size = min(4*size, 256<<10) {
		start := max(from, to-size)
		chunk := make([]byte, to-start)
		if _, err := f.ReadAt(chunk, start); err != nil {
			return -1, err
		}
		if i := bytes.LastIndex(chunk, []byte(pattern)); i >= 0 {
			return start + int64(i), nil
		}
		if start == from {
			return -1, nil
		}
		to = start + int64(len(pattern)) - 1
	}
}

// lineAround returns the line that holds the byte at offset, and where it
// starts. A line holds its own newline.
func lineAround(f io.ReaderAt, offset, size int64) (line []byte, start int64, err error) {
	from := max(0, offset-MaxRecord-1)
	newline, err := lastIndex(f, from, offset, "\n")
	if err != nil {
		return nil, 0, err
	}
	if newline < 0 && from > 0 {
		return nil, 0, errTooLong
	}
	start = newline + 1
	l := lines{r: bufio.NewReaderSize(io.NewSectionReader(f, start, size-start), 1<<10)}
	line, err = l.next()
	return line, start, err
}

// openFile opens one of a log's files. Evidence may come from a stranger, so
// it does not wait on a FIFO or read from a device.
func openFile(dir, name string, flag int) (*os.File, error) {
	f, err := os.OpenFile(filepath.Join(dir, name), flag|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", f.Name())
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func sizeOf(f *os.File) (int64, error) { return f.Seek(0, io.SeekEnd) }

// hasWriter reports whether another process has the log open for writing. The
// caller holds the lock on the log, and may now hold the seal's too.
func hasWriter(seal *os.File) bool {
	return errors.Is(fsx.Flock(seal, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
}
