package carry

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"hash/fnv"
	"io"
	"os"
	"time"

	"cordon/internal/fsx"
)

// hashes remembers the hashes of files by their paths and stats. Its file is a
// header, records of a stamp and a hash, and a CRC-32. Losing it costs only time.
type hashes struct {
	file      string
	old, used map[stamp]hash
	added     bool
	buffer    []byte
}

const hashesHeader = "cordon-hashes 1\n"

// stamp is a digest of the path, then the inode, size, mtime and ctime.
type stamp [40]byte

//nolint:gosec // only the bits matter
func stampOf(path string, st fsx.Stat) (s stamp) {
	h := fnv.New64a()
	_, _ = h.Write([]byte(path))
	for i, n := range [...]uint64{h.Sum64(), st.Ino, uint64(st.Size), uint64(st.Mtime), uint64(st.Ctime)} {
		binary.LittleEndian.PutUint64(s[8*i:], n)
	}
	return s
}

func readHashes(file string) *hashes {
	const record = len(stamp{}) + sha256.Size
	data, _ := os.ReadFile(file)
	c := &hashes{file: file, old: make(map[stamp]hash, len(data)/record), used: make(map[stamp]hash, len(data)/record)}
	data, ok := bytes.CutPrefix(data, []byte(hashesHeader))
	if end := len(data) - 4; ok && end%record == 0 && crc32.ChecksumIEEE(data[:end]) == binary.LittleEndian.Uint32(data[end:]) {
		for data = data[:end]; len(data) > 0; data = data[record:] {
			c.old[stamp(data)] = hash(data[len(stamp{}):record])
		}
	}
	return c
}

// save keeps those that were used.
func (c *hashes) save() {
	if !c.added {
		return
	}
	data := []byte(hashesHeader)
	for s, h := range c.used {
		data = append(append(data, s[:]...), h...)
	}
	_ = fsx.ReplaceUnsynced(c.file, binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data[len(hashesHeader):])), 0o600)
}

func (c *hashes) know(path string, st fsx.Stat, h hash) {
	if h != "" {
		c.used[stampOf(path, st)], c.added = h, true
	}
}

// unsettled says for how long a change to the file might not show in its ctime.
func unsettled(st fsx.Stat) time.Duration {
	changed := time.Unix(0, st.Ctime)
	return max(fsx.TickAt(changed)-time.Since(changed).Abs(), 0)
}

var errTooLarge = errors.New("it is larger than 16 GiB")

// leaf describes the file or link that st is of. own says that a box wrote it.
func (c *hashes) leaf(dir *fsx.Dir, name, path string, st fsx.Stat, own bool) (e entry, err error) {
	if st.Kind == fsx.Link {
		e = entry{name: name, kind: fsx.Link}
		e.target, err = dir.Readlink(name)
		return e, err
	}
	e = entry{name: name, kind: fsx.File, mode: st.Perm(), size: st.Size}
	s := stampOf(path, st)
	if e.hash = c.old[s]; e.hash != "" {
		c.used[s] = e.hash
		return e, nil
	}
	if st.Size > maxFile {
		return e, errTooLarge
	}
	settled := unsettled(st) == 0
	content, err := openLeaf(dir, name, own)
	if err != nil {
		return e, err
	}
	defer content.Close()
	if c.buffer == nil {
		c.buffer = make([]byte, chunk)
	}
	h := sha256.New()
	if e.size, err = io.CopyBuffer(h, io.NewSectionReader(content, 0, st.Size), c.buffer); err != nil || e.size == 0 {
		return e, err
	}
	if e.hash = hash(h.Sum(nil)); settled && e.size == st.Size {
		c.know(path, st, e.hash)
	}
	return e, nil
}

// openLeaf opens a file, and one of a box's own whatever its mode.
func openLeaf(dir *fsx.Dir, name string, own bool) (*fsx.Content, error) {
	content, err := dir.Open(name)
	if !own || !errors.Is(err, os.ErrPermission) {
		return content, err
	}
	st, statErr := dir.Lstat(name)
	if statErr != nil || st.Kind != fsx.File || dir.Chmod(name, st.Mode|0o400) != nil {
		return nil, err
	}
	defer dir.Chmod(name, st.Mode) //nolint:errcheck // it has just worked
	return dir.Open(name)
}

// enter opens a folder that a box has written, and leaves it open to its owner.
// It is nil where st is of anything else.
func enter(parent *fsx.Dir, name string, st fsx.Stat) (*fsx.Dir, error) {
	if st.Kind != fsx.Directory {
		return nil, nil
	}
	if st.Mode&0o700 != 0o700 {
		if err := parent.Chmod(name, st.Mode|0o700); err != nil {
			return nil, err
		}
	}
	return parent.Sub(name)
}

// openOwn is enter for the top of a tree, which it makes if need be.
func openOwn(path string) (*fsx.Dir, error) {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return nil, err
	}
	if st, err := fsx.Lstat(path); err == nil && st.Mode&0o700 != 0o700 {
		_ = fsx.Chmod(path, st.Mode|0o700) // Open tells
	}
	return fsx.Open(path)
}
