package change

import (
	"bytes"

	"cordon/internal/change/merge"
	"cordon/internal/fsx"
)

const unknownBase = "the host changed it during the run, and what it was before is not known"

// compare decides whether applying a path would change the host, and whether
// the host's own changes stand in the way. What cannot be read counts as
// different.
func (sc *scanner) compare(n *node, in place) {
	kind := n.kind()
	switch {
	case n.unreadable:
		n.differs = kind != fsx.Directory
	case kind == fsx.Special:
		n.differs, n.refused = true, "FIFOs, sockets and devices are never applied"
	case kind == fsx.Absent:
		sc.set.compareDeleted(n)
	case kind == fsx.Directory:
		sc.set.compareDir(n)
	default:
		sc.set.compareLeaf(n)
	}
	if n.differs && in.blocked != "" {
		n.conflict, n.blocked = in.blocked, true
	}
}

// hostIsBase reports whether the host still has the base.
func (set *Set) hostIsBase(n *node) bool {
	switch {
	case n.base.Unknown || n.host.Kind != n.base.Kind:
		return false
	case !isLeaf(n.host.Kind) || n.host == n.base.Stat:
		return true
	}
	return n.host.Size == n.base.Size && n.host.Perm() == n.base.Perm() && set.isBase(set.host, n)
}

// whatHostDid words a conflict.
func whatHostDid(n *node) string {
	switch {
	case n.base.Unknown:
		return unknownBase
	case n.base.Kind == fsx.Absent:
		return "the host has added it too"
	case n.host.Kind == fsx.Absent:
		return "the host has deleted it"
	case n.kind() == fsx.Absent:
		return "the box deleted it, and the host has changed it"
	}
	return "the host has changed it too"
}

func (set *Set) compareDeleted(n *node) {
	switch {
	case n.base.Kind == fsx.Directory:
		n.differs = n.host.Kind == fsx.Directory
	case isLeaf(n.host.Kind) && (n.base.Unknown || isLeaf(n.base.Kind)):
		n.differs = true
		if !set.hostIsBase(n) {
			n.conflict = whatHostDid(n)
		}
	}
}

func (set *Set) compareDir(n *node) {
	switch {
	case n.base.Kind == fsx.Directory:
		n.differs = n.host.Kind == fsx.Directory && n.perm() != n.base.Perm() && n.perm() != n.host.Perm()
		if n.differs && n.host.Perm() != n.base.Perm() {
			n.conflict = "the host has changed its mode too"
		}
	case n.host.Kind != fsx.Directory:
		n.differs = true
		if n.host.Kind != fsx.Absent && !set.hostIsBase(n) {
			n.conflict = whatHostDid(n)
		}
	}
}

func (set *Set) compareLeaf(n *node) {
	like := func(st fsx.Stat) bool {
		return st.Kind == n.upper.Kind && st.Size == n.upper.Size && st.Perm() == n.perm()
	}
	if like(n.base.Stat) {
		if n.unlike = n.old.Differs == n.upper.Ctime || !set.isBase(set.upper, n); !n.unlike {
			return
		}
	}
	if n.differs = true; set.hostIsBase(n) || n.base.Kind == fsx.Directory && n.host.Kind == fsx.Absent {
		return
	}
	if like(n.host) && set.sameContent(n) {
		n.differs = false
		return
	}
	if n.base.Kind != fsx.File || n.host.Kind != fsx.File || n.upper.Kind != fsx.File {
		n.conflict = whatHostDid(n)
		return
	}
	m := set.merge(n)
	n.conflict, n.merges, n.differs = m.conflict, m.conflict == "", !m.isHost
}

type merged struct {
	content  []byte
	isHost   bool // the host has the box's change already
	conflict string
}

// merge joins the box's and the host's changes to one file.
func (set *Set) merge(n *node) (m merged) {
	if n.perm() != n.base.Perm() && n.host.Perm() != n.base.Perm() && n.perm() != n.host.Perm() {
		return merged{conflict: "the host has changed its mode too"}
	}
	if max(n.base.Size, n.upper.Size, n.host.Size) > keepLimit {
		return merged{conflict: "the host has changed it too, and it is too large to merge"}
	}
	base := set.baseContent(n)
	if base == nil {
		return merged{conflict: "the host has changed it too, and what it was before was not kept"}
	}
	defer base.Close()
	old, err := base.ReadAll()
	var ours, theirs []byte
	if err == nil {
		ours, err = readSmall(set.upper, n.path)
	}
	if err == nil {
		theirs, err = readSmall(set.host, n.path)
	}
	if err != nil {
		return merged{conflict: "the host has changed it too, and it cannot be read"}
	}
	if c := n.change; c != nil && c.sum != "" && c.sum != fsx.Sum(ours) {
		return merged{conflict: "the box has changed it meanwhile"}
	}
	var ok bool
	if m.content, ok = merge.Merge(old, ours, theirs); !ok {
		return merged{conflict: "the host has changed the same part of it"}
	}
	m.isHost = n.mergedPerm() == n.host.Perm() && bytes.Equal(m.content, theirs)
	return m
}

// mergedPerm returns the box's mode if it changed that, else the host's.
func (n *node) mergedPerm() uint32 {
	if n.perm() == n.base.Perm() {
		return n.host.Perm()
	}
	return n.perm()
}

func readSmall(tree *fsx.Tree, p string) ([]byte, error) {
	dir, name, err := tree.Parent(p)
	if err != nil {
		return nil, err
	}
	return dir.ReadFile(name, keepLimit)
}
