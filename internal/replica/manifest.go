package replica

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/fsx"
)

// A manifest is read twice in a run and has an entry for every file, so it is
// binary: the line "cordon replica 1\n", the hidden paths, the top node, and
// the CRC-32 (IEEE, big-endian) of all that. Numbers are signed varints, and a
// string or a list starts with its length. A node is its name, flags, source,
// copy and children. A stat is its kind, mode, uid, gid, inode number, size,
// mtime and ctime.
const (
	manifestMagic   = "cordon replica "
	manifestVersion = 1
)

type manifest struct {
	hidden []string
	top    *node
}

// node is one name in the workspace, as Sync left it.
type node struct {
	name  string
	flags uint8
	// source is the file that copy was made from, or zero if that cannot be
	// relied on. copy is absent where the upper masks an entry of the lower,
	// and has only kind and mode for a directory.
	source, copy fsx.Stat
	children     []*node // sorted by name
}

const (
	// inLower says that the lower has this name, so deleting takes a whiteout.
	inLower = 1 << iota
	// standIn marks the empty stand-in for something hidden or unreadable.
	standIn
)

// child returns the node for a name, or nil.
func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(n.children, name, func(c *node, name string) int { return strings.Compare(c.name, name) })
	if !found {
		return nil
	}
	return n.children[i]
}

func (n *node) find(path string) *node {
	for name := range strings.SplitSeq(path, "/") {
		n = n.child(name)
	}
	return n
}

func (n *node) equal(o *node) bool {
	return o != nil && n.name == o.name && n.flags == o.flags && n.source == o.source && n.copy == o.copy &&
		slices.EqualFunc(n.children, o.children, (*node).equal)
}

func (n *node) holdsStandIn() bool {
	return n.flags&standIn != 0 || slices.ContainsFunc(n.children, (*node).holdsStandIn)
}

func (m manifest) encode() []byte {
	b := binary.AppendVarint(fmt.Appendf(nil, "%s%d\n", manifestMagic, manifestVersion), int64(len(m.hidden)))
	for _, path := range m.hidden {
		b = appendString(b, path)
	}
	b = m.top.appendTo(b)
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
}

func appendString(b []byte, s string) []byte {
	return append(binary.AppendVarint(b, int64(len(s))), s...)
}

func (n *node) appendTo(b []byte) []byte {
	b = binary.AppendVarint(appendString(b, n.name), int64(n.flags))
	for _, s := range [...]fsx.Stat{n.source, n.copy} {
		for _, v := range [...]int64{int64(s.Kind), int64(s.Mode), int64(s.UID), int64(s.GID), int64(s.Ino), s.Size, s.Mtime, s.Ctime} { //nolint:gosec // Ino is cast back.
			b = binary.AppendVarint(b, v)
		}
	}
	b = binary.AppendVarint(b, int64(len(n.children)))
	for _, c := range n.children {
		b = c.appendTo(b)
	}
	return b
}

var errDamaged = errors.New("the copying workspace's manifest is damaged")

func decodeManifest(data []byte) (manifest, error) {
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	var version int
	if _, err := fmt.Sscanf(string(first), manifestMagic+"%d", &version); err == nil && version > manifestVersion {
		return manifest{}, fault.New("the copying workspace has format version %d, and this cordon reads up to %d", version, manifestVersion).
			Hint("Use a newer cordon.")
	}
	if end := len(data) - 4; version != manifestVersion || len(rest) < 4 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return manifest{}, errDamaged
	}
	d := decoder{rest: rest[:len(rest)-4]}
	var m manifest
	for n := d.length(); n > 0 && !d.bad; n-- {
		m.hidden = append(m.hidden, d.string())
	}
	if m.top = d.node(0); d.bad || len(d.rest) > 0 {
		return manifest{}, errDamaged
	}
	return m, nil
}

type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) number() int64 {
	v, n := binary.Varint(d.rest)
	d.rest, d.bad = d.rest[max(n, 0):], d.bad || n <= 0
	return v
}

func (d *decoder) length() int {
	if n := d.number(); n >= 0 && n <= int64(len(d.rest)) {
		return int(n)
	}
	d.bad = true
	return 0
}

func (d *decoder) string() string {
	n := d.length()
	s := string(d.rest[:n])
	d.rest = d.rest[n:]
	return s
}

//nolint:gosec // Each number goes back to the type that it was written from.
func (d *decoder) node(depth int) *node {
	n := &node{name: d.string(), flags: uint8(d.number())}
	for _, s := range [...]*fsx.Stat{&n.source, &n.copy} {
		s.Kind, s.Mode, s.UID, s.GID = fsx.Kind(d.number()), uint32(d.number()), uint32(d.number()), uint32(d.number())
		s.Ino, s.Size, s.Mtime, s.Ctime = uint64(d.number()), d.number(), d.number(), d.number()
	}
	d.bad = d.bad || depth > maxDepth+1
	for count := d.length(); count > 0 && !d.bad; count-- {
		n.children = append(n.children, d.node(depth+1))
	}
	return n
}

func readManifest(dir string) (manifest, error) {
	data, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err != nil {
		return manifest{}, err
	}
	return decodeManifest(data)
}

// write replaces the manifest. The caller syncs dir.
func (m manifest) write(dir string) error {
	return fsx.Rewrite(filepath.Join(dir, manifestName), func(w io.Writer) error {
		_, err := w.Write(m.encode())
		return err
	})
}
