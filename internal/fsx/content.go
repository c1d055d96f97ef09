package fsx

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"cordon/internal/sys/unix"
)

// block is the unit in which runs of zeros are skipped. It is part of the
// definition of Sum, which is stored.
const block = 64 << 10

// ErrChanged says that a file changed while it was being read.
var ErrChanged = errors.New("changed while it was being read")

// Content is the bytes of a regular file, or the target of a link.
type Content struct {
	io.ReaderAt
	Size int64
	file *os.File
}

// Bytes returns content that is held in memory.
func Bytes(b []byte) *Content { return &Content{ReaderAt: bytes.NewReader(b), Size: int64(len(b))} }

// Open opens a regular file or reads a link, and refuses anything else.
func (d *Dir) Open(name string) (*Content, error) {
	fd, err := d.open(name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if errors.Is(err, unix.ELOOP) {
		target, err := d.Readlink(name)
		if Portable && target == whiteoutTarget {
			return nil, &fs.PathError{Op: "open", Path: d.path + "/" + name, Err: ErrIrregular}
		}
		return Bytes([]byte(target)), err
	}
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if err = unix.Fstat(fd, &st); err == nil && statOf(&st).Kind != File {
		err = ErrIrregular
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0) // or os would try to poll it
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, &fs.PathError{Op: "open", Path: d.path + "/" + name, Err: err}
	}
	f := os.NewFile(uintptr(fd), d.path+"/"+name)
	return &Content{ReaderAt: f, Size: st.Size, file: f}, nil
}

// ReadFile returns the content of name, which may be limit bytes at most.
func (d *Dir) ReadFile(name string, limit int64) ([]byte, error) {
	c, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	if c.Size > limit {
		return nil, fmt.Errorf("%s/%s is larger than %d bytes", d.path, name, limit)
	}
	return c.ReadAll()
}

// Close releases the file, if there is one.
func (c *Content) Close() {
	if c != nil && c.file != nil {
		_ = c.file.Close() // it was only read
	}
}

// Reader returns a reader of the whole content.
func (c *Content) Reader() io.Reader { return io.NewSectionReader(c, 0, c.Size) }

// ReadAll returns the whole content. The caller checks Size first.
func (c *Content) ReadAll() ([]byte, error) {
	b := make([]byte, c.Size)
	return b, c.fill(b, 0)
}

func (c *Content) fill(b []byte, offset int64) error {
	n, err := c.ReadAt(b, offset)
	switch {
	case n == len(b):
		return nil
	case errors.Is(err, io.EOF):
		return &fs.PathError{Op: "read", Path: c.file.Name(), Err: ErrChanged}
	}
	return err
}

// blocks calls do for each block that is not all zeros. Holes are not read,
// so a huge sparse file costs what it takes on disk.
func (c *Content) blocks(do func(offset int64, b []byte) error) error {
	buf := make([]byte, min(c.Size, block))
	for offset := int64(0); offset < c.Size; offset += block {
		b := buf[:min(c.Size-offset, block)]
		if err := c.fill(b, offset); err != nil {
			return err
		}
		if b[0] != 0 || !bytes.Equal(b[1:], b[:len(b)-1]) {
			if err := do(offset, b); err != nil {
				return err
			}
		} else if c.file != nil {
			data, err := c.file.Seek(offset+block, unix.SEEK_DATA)
			if errors.Is(err, unix.ENXIO) {
				return nil
			}
			if err == nil {
				offset = data/block*block - block
			}
		}
	}
	return nil
}

// Sum identifies the content: the SHA-256, in hex, of the size and then of the
// offset and bytes of each 64 KiB block that is not all zeros. Numbers are
// eight bytes, big-endian.
func (c *Content) Sum() (string, error) {
	h := sha256.New()
	number := func(n int64) { h.Write(binary.BigEndian.AppendUint64(nil, uint64(n))) }
	number(c.Size)
	err := c.blocks(func(offset int64, b []byte) error {
		number(offset)
		h.Write(b)
		return nil
	})
	return hex.EncodeToString(h.Sum(nil)), err
}

// Sum is Content.Sum for bytes in memory.
func Sum(b []byte) string {
	sum, _ := Bytes(b).Sum() // reading memory cannot fail
	return sum
}

// Equal reports whether two contents have the same bytes. It stops at the
// first difference.
func (c *Content) Equal(other *Content) (bool, error) {
	if c.Size != other.Size {
		return false, nil
	}
	differ := errors.New("contents differ")
	buf := make([]byte, min(c.Size, block))
	count := 0
	err := c.blocks(func(offset int64, b []byte) error {
		count++
		err := other.fill(buf[:len(b)], offset)
		if err == nil && !bytes.Equal(b, buf[:len(b)]) {
			return differ
		}
		return err
	})
	if err == nil && int64(count)*block < c.Size {
		// The other may have data where this has zeros.
		err = other.blocks(func(int64, []byte) error { count--; return nil })
		return count == 0 && err == nil, err
	}
	if errors.Is(err, differ) {
		return false, nil
	}
	return err == nil, err
}

// CopyTo writes the content to an empty file, leaving holes for zeros.
func (c *Content) CopyTo(f *os.File) error {
	var end int64
	err := c.blocks(func(offset int64, b []byte) error {
		n, err := f.WriteAt(b, offset)
		end = offset + int64(n)
		return err
	})
	if err != nil || end == c.Size {
		return err
	}
	return f.Truncate(c.Size)
}
