package replica

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io/fs"
	"time"

	"cordon/internal/fsx"
)

// entry brings one name in the tree up to date, and describes it in n.
func (b *builder) entry(n *node, in layers, old *node) error {
	at := in.child(n.name)
	upper, err := in.upper.Lstat(n.name)
	if err != nil {
		return err
	}
	lower, err := in.lower.Lstat(n.name)
	if err != nil {
		// Such as a mount that has gone stale, or another user's FUSE mount.
		b.skip(at.path, err)
		if n.flags |= inLower; upper.Kind == fsx.Absent {
			return b.standIn(n, in, fsx.Stat{})
		}
	} else if lower.Kind != fsx.Absent {
		n.flags |= inLower
	}
	source := cmp.Or(upper, lower)
	switch {
	case !carried(source.Kind):
		return in.tree.RemoveAll(n.name)
	case b.hidden[at.path]:
		return b.standIn(n, in, fsx.Stat{Kind: source.Kind, Mode: 0o700})
	case source.Kind == fsx.Directory:
		return b.descend(n, in, lower, upper, old)
	}

	if upper.Kind != fsx.Absent {
		err = b.fromUpper(n, in, upper)
	} else {
		err = b.fromLower(n, in, lower, old)
	}
	switch unreadable := errors.As(err, new(unreadableError)); {
	case unreadable && errors.Is(err, fs.ErrNotExist): // the host has just deleted it
		n.flags, n.source, n.copy = 0, fsx.Stat{}, fsx.Stat{}
		return nil
	case unreadable:
		b.skip(at.path, err)
		return b.standIn(n, in, fsx.Stat{})
	}
	b.newest = max(b.newest, n.copy.Ctime)
	return err
}

func (b *builder) descend(n *node, in layers, lower, upper fsx.Stat, old *node) (err error) {
	sub := layers{place: in.child(n.name)}
	if sub.depth > maxDepth {
		b.skip(sub.path, errTooDeep)
		return b.standIn(n, in, fsx.Stat{Kind: fsx.Directory})
	}
	if upper.Kind == fsx.Directory {
		var leave func(uint32) error
		if sub.upper, leave, err = enter(in.upper, n.name, upper.Mode); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, leave(upper.Mode)) }()
	}
	if lower.Kind == fsx.Directory && !sub.upper.Opaque() {
		if sub.lower, err = in.lower.Searchable(n.name); err != nil {
			b.skip(sub.path, err)
			if n.flags |= standIn; sub.upper == nil {
				return b.standIn(n, in, fsx.Stat{Kind: fsx.Directory})
			}
		}
		defer sub.lower.Close()
	}
	return b.directory(in.tree, n, cmp.Or(upper, lower), sub, old)
}

// standIn puts an empty directory or file in the tree, as like says. For what
// we cannot read it has mode 0: tools in the box then fail on it as they do
// outside, and do not take it for deleted.
func (b *builder) standIn(n *node, in layers, like fsx.Stat) (err error) {
	n.flags |= standIn
	n.source = fsx.Stat{}
	if like.Kind == fsx.Directory {
		return b.directory(in.tree, n, like, layers{}, nil)
	}
	like.Kind = fsx.File
	if n.copy, err = in.tree.Lstat(n.name); err != nil || n.copy.Kind == fsx.File && n.copy.Size == 0 && n.copy.Mode == like.Mode && n.copy.Mtime == 0 {
		return err
	}
	return b.replace(n, in, func() error { return b.create(fsx.Bytes(nil), like, in.tree, n.name) })
}

func (b *builder) fromUpper(n *node, in layers, upper fsx.Stat) (err error) {
	if n.copy, err = in.tree.Lstat(n.name); err != nil || n.copy == upper {
		return err
	}
	return b.replace(n, in, func() error { return b.share(in.upper, n.name, upper, in.tree, true) })
}

func (b *builder) fromLower(n *node, in layers, lower fsx.Stat, old *node) (err error) {
	path := in.child(n.name).path
	n.source = lower
	write := func() error { return b.copy(in.lower, n.name, lower, in.tree) }
	if data, ok := b.Replace[path]; ok {
		// The content's hash does the work of an inode number.
		n.source = fsx.Stat{Kind: fsx.File, Mode: 0o644, Ino: numberOf(data), Mtime: lower.Mtime}
		write = func() error { return b.create(fsx.Bytes(data), n.source, in.tree, n.name) }
	}
	if n.copy, err = in.tree.Lstat(n.name); err != nil || old != nil && old.source == n.source && old.copy == n.copy {
		return err
	}
	settled := settled(n.source)
	if err := b.replace(n, in, write); err != nil {
		return err
	}
	if !settled {
		n.source = fsx.Stat{}
	}
	b.freshIndex = b.freshIndex || path == indexPath
	if b.files, b.bytes = b.files+1, b.bytes+n.copy.Size; b.Progress != nil {
		b.Progress(b.files, b.bytes)
	}
	return nil
}

func numberOf(data []byte) uint64 {
	sum := sha256.Sum256(data)
	return binary.BigEndian.Uint64(sum[:])
}

// stillReplaced reports whether a file has the content that Config.Replace gave it.
// That may name the copy's path, so a mere touch must not carry it into the upper.
func (n *node) stillReplaced(tree *fsx.Dir, now fsx.Stat) bool {
	if n.source.Kind != fsx.File || n.source.Ctime != 0 || now.Kind != fsx.File || now.Size != n.copy.Size {
		return false
	}
	data, err := tree.ReadFile(n.name, now.Size)
	return err == nil && numberOf(data) == n.source.Ino
}

// replace removes what n.copy describes, and describes what write makes.
func (b *builder) replace(n *node, in layers, write func() error) (err error) {
	if err := remove(in.tree, n.name, n.copy); err != nil {
		return err
	}
	err = write()
	var statErr error
	n.copy, statErr = in.tree.Lstat(n.name)
	return errors.Join(err, statErr)
}

// settled reports whether a change to the file from now on must show in its
// ctime. Within one tick of the file system's clock it might not.
func settled(st fsx.Stat) bool {
	changed := time.Unix(0, st.Ctime)
	return time.Since(changed).Abs() > fsx.TickAt(changed)
}
