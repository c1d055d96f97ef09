// Package carry takes a project to a guest on another machine, and brings its
// changes back.
//
// Both ways a tree is named by content: a folder is a node that lists its entries
// with their hashes. The receiver asks for what it lacks, works out the steps from
// the tree that it knew to the new one, and takes them. Neither side trusts the other.
//
//	near: Dial, Guest, Account      far: Host, Store
//
// One stream holds two channels, one for these transfers and one for the guest's
// tunnel. So work can be fetched when the guest has ended, or with none started.
package carry

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"iter"
	"strings"

	"cordon/internal/fsx"
)

// The limits on a tree, in either direction.
const (
	maxDepth     = 256
	maxName      = 255
	maxPath      = 4095 // also of a link's target
	maxNode      = 64 << 20
	maxNodeBytes = 256 << 20 // in one transfer
	maxSteps     = 2_000_000
	maxPathBytes = 256 << 20 // of all steps
	maxFile      = 16 << 30
)

// hash is a SHA-256. That of an empty folder is "".
type hash string

func sum(data []byte) hash {
	if len(data) == 0 {
		return ""
	}
	s := sha256.Sum256(data)
	return hash(s[:])
}

func (h hash) valid() bool { return len(h) == 0 || len(h) == sha256.Size }

func (h hash) hex() string { return hex.EncodeToString([]byte(h)) }

func (h hash) MarshalText() ([]byte, error) { return []byte(h.hex()), nil }

func (h *hash) UnmarshalText(text []byte) error {
	raw, err := hex.DecodeString(string(text))
	if *h = hash(raw); err != nil || !h.valid() {
		return errors.New("not a SHA-256")
	}
	return nil
}

// entry is a file, a link or a folder. The zero value is none.
type entry struct {
	name   string
	kind   fsx.Kind
	mode   uint32 // permissions only; a folder's owner has all three
	size   int64  // of a file
	hash   hash
	target string // of a link
}

// below is the node of a folder, and the empty one for anything else.
func (e entry) below() hash {
	if e.kind == fsx.Directory {
		return e.hash
	}
	return ""
}

func folder(name string, mode uint32, h hash) entry {
	return entry{name: name, kind: fsx.Directory, mode: mode&0o777 | 0o700, hash: h}
}

// encode makes a node of entries that are sorted by name. Each is its kind, mode
// and size, its name, and its hash or target; the last two come after their lengths.
func encode(entries []entry) (node []byte) {
	for _, e := range entries {
		node = append(node, byte(e.kind))
		node = binary.AppendUvarint(node, uint64(e.mode))
		node = binary.AppendUvarint(node, uint64(e.size)) //nolint:gosec // never negative
		for _, s := range []string{e.name, string(e.hash) + e.target} {
			node = append(binary.AppendUvarint(node, uint64(len(s))), s...)
		}
	}
	return node
}

var errNode = errors.New("a folder's listing is malformed")

// decode refuses whatever could not be an entry of one folder.
func decode(node []byte) (entries []entry, err error) {
	number := func(most uint64) uint64 {
		n, size := binary.Uvarint(node)
		if size <= 0 || n > most {
			err = errNode
			return 0
		}
		node = node[size:]
		return n
	}
	text := func(most uint64) (s string) {
		n := number(most)
		if n > uint64(len(node)) {
			err = errNode
			return ""
		}
		s, node = string(node[:n]), node[n:]
		return s
	}
	for last := ""; len(node) > 0; {
		//nolint:gosec // each is bounded
		e := entry{kind: fsx.Kind(number(127)), mode: uint32(number(0o777)), size: int64(number(maxFile)), name: text(maxName)}
		fits := false
		switch body := text(maxPath); e.kind {
		case fsx.File:
			e.hash, fits = hash(body), hash(body).valid() && (body == "") == (e.size == 0)
		case fsx.Directory:
			e.hash, fits = hash(body), hash(body).valid() && e.size == 0 && e.mode&0o700 == 0o700
		case fsx.Link:
			e.target, fits = body, body != "" && !strings.Contains(body, "\x00") && e.size == 0 && e.mode == 0
		default:
		}
		if err != nil || !fits || e.name <= last || !isName(e.name) {
			return nil, errNode
		}
		entries, last = append(entries, e), e.name
	}
	return entries, nil
}

func isName(s string) bool {
	return s != "" && s != "." && s != ".." && !strings.ContainsAny(s, "/\x00")
}

// nodes holds folders by their hashes, over those that beneath has.
type nodes struct {
	held    map[hash][]byte
	beneath func(hash) ([]byte, error)
}

var errNoNode = errors.New("a folder's listing is missing")

func newNodes(beneath func(hash) ([]byte, error)) *nodes { return &nodes{map[hash][]byte{}, beneath} }

func (n *nodes) add(entries []entry) hash {
	node := encode(entries)
	h := sum(node)
	if h != "" {
		n.held[h] = node
	}
	return h
}

func (n *nodes) raw(h hash) ([]byte, error) {
	switch node, ok := n.held[h]; {
	case ok || h == "":
		return node, nil
	case n.beneath == nil:
		return nil, errNoNode
	}
	return n.beneath(h)
}

func (n *nodes) list(h hash) ([]entry, error) {
	node, err := n.raw(h)
	if err != nil {
		return nil, err
	}
	return decode(node)
}

// pairs yields the entries of two folders side by side, in order of name.
func (n *nodes) pairs(old, now hash) (iter.Seq2[entry, entry], error) {
	a, err := n.list(old)
	b, otherErr := n.list(now)
	return func(yield func(entry, entry) bool) {
		for a, b := a, b; len(a) > 0 || len(b) > 0; {
			var x, y entry
			first, second := len(b) == 0 || len(a) > 0 && a[0].name <= b[0].name, len(a) == 0 || len(b) > 0 && b[0].name <= a[0].name
			if first {
				x, a = a[0], a[1:]
			}
			if second {
				y, b = b[0], b[1:]
			}
			if !yield(x, y) {
				return
			}
		}
	}, errors.Join(err, otherErr)
}

// join puts a name after a path, in which the top is "".
func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "/" + name
}
