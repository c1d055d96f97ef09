package change

import "cordon/internal/fsx"

// firstTouched returns a time no later than the start of the run that first
// touched a path.
func (sc *scanner) firstTouched(n *node, in place) int64 {
	overflow := sc.set.ledger.Overflow
	switch {
	case in.since != 0:
		return in.since
	case sc.run == nil, overflow != 0 && n.upper.Kind == fsx.File && (n.ignored || n.upper.Ctime < sc.run.start):
		return overflow
	}
	return sc.run.start
}

// findBase sets the base of a path from its record, from the snapshot, or from
// the host if that has not changed it since the box first touched it.
func (sc *scanner) findBase(n *node, in place) {
	hostIsDir := n.host.Kind == fsx.Directory
	switch {
	case n.old.Based && n.old.Dir && hostIsDir && n.old.Base.Kind != fsx.Directory:
		// Both sides made this directory, and the box has seen the host's.
		n.base.Stat = fsx.Stat{Kind: fsx.Directory, Mode: n.perm()}
	case n.old.Based:
		n.base = n.old.Base
	case n.unreadable:
		n.base.Unknown = true
	case in.frozen, n.host.Kind == fsx.Special, n.host.Kind == fsx.Whiteout, sc.fromSnapshot(n):
	case hostIsDir:
		n.base.Stat = n.host
		if n.kind() == fsx.Directory && !predates(n.host, n.since) {
			// If the modes differ, that may be the user's doing.
			n.base.Mode = n.perm()
		}
	case n.host.Kind == fsx.Absent:
		if !predates(in.hostDir, n.since) {
			// The host may have deleted it meanwhile.
			entry, tracked := sc.gitIndex().Lookup(n.path)
			n.base.Unknown = tracked && !entry.SkipWorktree && isLeaf(n.kind())
		}
	case sc.hostLeft(n):
		n.base.Stat = n.host
	default:
		// In a deleted directory, a new untracked file is the host's addition.
		n.base.Unknown = n.upper.Kind != fsx.Absent || sc.tracked(n.path)
	}
}

// hostLeft reports whether the host has left a path alone since the box may
// have first touched it. A file's times can lag, and a watcher's word does not.
func (sc *scanner) hostLeft(n *node) bool {
	return predates(n.host, n.since) && (sc.run == nil || !sc.run.live.news[n.path])
}

// fromSnapshot sets the base if the snapshot knows better than the host.
func (sc *scanner) fromSnapshot(n *node) bool {
	if sc.run == nil || n.since != sc.run.start {
		return false
	}
	e, content, ok := sc.run.snapshot.find(n.path)
	if !ok || n.host.Kind != fsx.Absent && e.ino == n.host.Ino && sc.hostLeft(n) {
		return false
	}
	if e.clean {
		if content = sc.run.snapshot.checkedOut(n.path); content == nil {
			n.base.Unknown = true
			return true
		}
	}
	n.base.Stat = fsx.Stat{Kind: e.kind, Mode: uint32(e.mode), Size: int64(len(content))}
	if isLeaf(e.kind) {
		n.saved = content
		n.base.Sum = fsx.Sum(content)
	}
	return true
}

// baseContent returns the content of a file or link's base, or nil if it is
// no longer to be had.
func (set *Set) baseContent(n *node) *fsx.Content {
	if n.saved != nil {
		return fsx.Bytes(n.saved)
	}
	if n.host == n.base.Stat {
		if c, err := set.host.Open(n.path); err == nil {
			if now, _ := set.host.Lstat(n.path); now == n.host {
				return c
			}
			c.Close()
		}
	}
	if kept := set.store.kept(n.base); kept != nil {
		return fsx.Bytes(kept)
	}
	return nil
}

// isBase reports whether the file or link at n's path in tree has the content
// of its base.
func (set *Set) isBase(tree *fsx.Tree, n *node) bool {
	if n.base.Sum == "" {
		return tree == set.upper && n.host == n.base.Stat && set.sameContent(n)
	}
	c, err := tree.Open(n.path)
	if err != nil {
		return false
	}
	defer c.Close()
	sum, err := c.Sum()
	return err == nil && sum == n.base.Sum
}

// sameContent reports whether box and host have the same bytes at n's path.
func (set *Set) sameContent(n *node) bool {
	ours, err := set.upper.Open(n.path)
	if err != nil {
		return false
	}
	defer ours.Close()
	theirs, err := set.host.Open(n.path)
	if err != nil {
		return false
	}
	defer theirs.Close()
	same, _ := ours.Equal(theirs)
	return same
}
