package git

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"os"
	"sort"
	"sync"
	"time"

	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
)

// The modes of an [Entry].
const (
	ModeFile       = 0o100644
	ModeExecutable = 0o100755
	ModeLink       = 0o120000
	ModeSubmodule  = 0o160000
	ModeSparseDir  = 0o040000 // a whole directory outside a sparse checkout; its Path ends in "/"
)

// Entry is what the index knows of one path. The stat data describe the file
// when git last found it to match ID; numbers are cut to 32 bits.
type Entry struct {
	Path         string
	ID           string // in hex
	Mode         uint32
	Ctime, Mtime time.Time
	Ino, Size    uint32
	Stage        int  // 1 to 3 in a conflict
	SkipWorktree bool // outside a sparse checkout, or marked by the user
	IntentToAdd  bool // ID means nothing
}

// Index is git's index as it was when it was opened: git replaces the file and
// never writes to it. It is safe for concurrent use until Close. A nil *Index
// is empty, and so is one for which Load fails.
type Index struct {
	repo    *Repo
	file    *os.File // nil if the repository has no index
	written time.Time
	once    sync.Once
	err     error
	mapped  [][]byte
	table
}

// OpenIndex takes a snapshot of the index without reading it.
func (r *Repo) OpenIndex() (*Index, error) {
	f, info, err := fsx.OpenRegular(r.Dir+"/index", fsx.Follow)
	if absent(err) {
		return &Index{}, nil
	} else if err != nil {
		return nil, fmt.Errorf("open git's index: %w", err)
	}
	return &Index{repo: r, file: f, written: info.ModTime()}, nil
}

// Written is when git wrote the index. An entry whose Mtime is not before that
// is racy: its file may have changed with no change to its stat data.
func (x *Index) Written() time.Time {
	if x == nil {
		return time.Time{}
	}
	return x.written
}

// Load parses the index, once. The other methods call it; call it first to
// tell a damaged index from an empty one.
func (x *Index) Load() error {
	if x == nil || x.file == nil {
		return nil
	}
	x.once.Do(func() {
		if err := x.load(); err != nil {
			x.slots, x.err = nil, fmt.Errorf("read %s: %w", x.file.Name(), err)
		}
	})
	return x.err
}

func (x *Index) load() error {
	x.idSize = 20
	if x.repo.ObjectFormat() == "sha256" {
		x.idSize = 32
	}
	data, err := x.mapFile(x.file)
	if err != nil {
		return err
	}
	return x.parse(data, func(id string) ([]byte, error) {
		f, _, err := fsx.OpenRegular(x.repo.Dir+"/sharedindex."+id, fsx.Follow)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return x.mapFile(f)
	})
}

func (x *Index) mapFile(f *os.File) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() == 0 || info.Size() >= maxIndex {
		return nil, errors.New("it is empty, or past the limit of 2 GiB")
	}
	data, err := unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err == nil {
		x.mapped = append(x.mapped, data)
	}
	return data, err
}

// Close releases the snapshot. Entries stay valid.
func (x *Index) Close() error {
	if x == nil || x.file == nil {
		return nil
	}
	err := x.file.Close()
	for _, data := range x.mapped {
		err = errors.Join(err, unix.Munmap(data))
	}
	x.file, x.mapped, x.slots = nil, nil, nil
	return err
}

// from returns the entries at and after path.
func (x *Index) from(path string) []slot {
	if x == nil || x.Load() != nil {
		return nil
	}
	return x.slots[sort.Search(len(x.slots), func(i int) bool { return string(x.name(x.slots[i])) >= path }):]
}

// Lookup returns the entry of a path, in a conflict that of the lowest stage.
func (x *Index) Lookup(path string) (Entry, bool) {
	if rest := x.from(path); len(rest) > 0 && string(x.name(rest[0])) == path {
		return x.entry(rest[0]), true
	}
	return Entry{}, false
}

// HasDir reports whether any entry lies beneath dir.
func (x *Index) HasDir(dir string) bool {
	for range x.Under(dir) {
		return true
	}
	return false
}

// Under yields the entries beneath dir, or all for "", in byte order.
func (x *Index) Under(dir string) iter.Seq[Entry] {
	if dir != "" {
		dir += "/"
	}
	return func(yield func(Entry) bool) {
		for _, s := range x.from(dir) {
			if !bytes.HasPrefix(x.name(s), []byte(dir)) || !yield(x.entry(s)) {
				return
			}
		}
	}
}

func (t *table) entry(s slot) Entry {
	record := t.buffers[s.recordIn][s.record:]
	word := func(i int) uint32 { return binary.BigEndian.Uint32(record[4*i:]) }
	e := Entry{
		Path:  string(t.name(s)),
		ID:    hex.EncodeToString(record[statSize : statSize+t.idSize]),
		Ctime: time.Unix(int64(word(0)), int64(word(1))),
		Mtime: time.Unix(int64(word(2)), int64(word(3))),
		Ino:   word(5), Mode: word(6), Size: word(9),
	}
	flags := record[statSize+t.idSize:]
	e.Stage = int(flags[0] >> 4 & 3)
	if flags[0]&extendedFlag != 0 {
		e.SkipWorktree, e.IntentToAdd = flags[2]&0x40 != 0, flags[2]&0x20 != 0
	}
	return e
}
