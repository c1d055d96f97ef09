package git

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
)

// Inode is what copying a file changes in its stat data.
type Inode struct {
	Ctime    int64 // nanoseconds since 1970
	Ino      uint64
	UID, GID uint32
}

// Restat edits an index file in place, so that git takes copies of the files
// for the ones that it has already hashed. moved returns the inode of an
// entry's copy, or false to leave the entry alone. Restat reports whether it
// understood the index.
func Restat(index []byte, moved func(Entry) (Inode, bool)) bool {
	for _, h := range []struct {
		size int
		sum  func([]byte) []byte
	}{
		{sha1.Size, func(b []byte) []byte { sum := sha1.Sum(b); return sum[:] }},
		{sha256.Size, func(b []byte) []byte { sum := sha256.Sum256(b); return sum[:] }},
	} {
		t := table{idSize: h.size}
		slots, _, err := t.parseFile(index)
		if err != nil {
			continue
		}
		// index.skipHash leaves the checksum as zeros.
		body, trailer := index[:len(index)-h.size], index[len(index)-h.size:]
		if !bytes.Equal(trailer, h.sum(body)) && bytes.Count(trailer, []byte{0}) != h.size {
			continue
		}
		for _, s := range slots {
			if to, ok := moved(t.entry(s)); ok {
				put := func(word int, value uint32) { binary.BigEndian.PutUint32(body[int(s.record)+4*word:], value) }
				put(0, uint32(to.Ctime/1e9))
				put(1, uint32(to.Ctime%1e9))
				put(5, uint32(to.Ino))
				put(7, to.UID)
				put(8, to.GID)
			}
		}
		copy(trailer, h.sum(body))
		return true
	}
	return false
}
