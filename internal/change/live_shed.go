package change

import (
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"

	"cordon/internal/fsx"
)

// idle returns the upper entries that change nothing and hold nothing that
// does, by the directory that they are in.
func (t *tender) idle() (isIdle map[*node]bool, children map[*node][]*node) {
	isIdle, children = map[*node]bool{}, map[*node][]*node{}
	for _, n := range slices.Backward(t.nodes) {
		if n.upper.Kind != fsx.Absent && !n.skipped && !n.masked && !n.unreadable && !n.pending() &&
			n.entries == len(children[n]) && !t.run.isHidden(n.path) {
			isIdle[n], children[n.parent] = true, append(children[n.parent], n)
		}
	}
	return isIdle, children
}

// hasWork reports whether the box must be paused for it to see the host.
func (t *tender) hasWork(stale []staleName, edited bool) bool {
	isIdle, _ := t.idle()
	return slices.ContainsFunc(stale, func(s staleName) bool { return s.mendable }) ||
		slices.ContainsFunc(t.nodes, func(n *node) bool {
			switch {
			case !isIdle[n]:
				return n.merges && n.change != nil
			case edited:
				return true
			case n.upper.Kind == fsx.Directory:
				return n.host.Kind != fsx.Directory || n.host.Perm() != n.perm()
			}
			return n.host != n.base.Stat
		})
}

// shed is prune for a mounted upper directory. It moves idle entries aside, and
// puts back those in whose place the box does not then see the host's. An entry
// that comes back is the very one that the kernel has kept.
func (t *tender) shed() error {
	isIdle, children := t.idle()
	round := slices.DeleteFunc(slices.Clone(t.nodes), func(n *node) bool { return !isIdle[n] || isIdle[n.parent] })
	if len(round) == 0 {
		return nil
	}
	name := t.store.file("shed")
	if err := errors.Join(fsx.RemoveAll(name), os.Mkdir(name, 0o700)); err != nil {
		return err
	}
	aside, err := fsx.Open(name)
	if err != nil {
		return err
	}
	defer aside.Close()
	for count := 0; len(round) > 0; {
		moved := map[*node]string{}
		for _, n := range round {
			count++
			as := strconv.Itoa(count)
			if t.upper.At(n.path, func(dir *fsx.Dir, name string) error { return dir.Rename(name, aside, as) }) == nil {
				moved[n] = as
			}
		}
		failed := t.forget()
		var next []*node
		for _, n := range round {
			as, gone := moved[n]
			if gone {
				was, _ := aside.Lstat(as)
				if failed == nil && t.showsHost(n, was, children) {
					t.drop(n, children)
					continue
				}
				err = errors.Join(err, t.upper.At(n.path, func(dir *fsx.Dir, name string) error { return aside.Rename(as, dir, name) }))
			}
			next = append(next, children[n]...)
		}
		// What was looked up meanwhile must not be remembered.
		if err = errors.Join(err, failed, t.forget()); err != nil {
			return err
		}
		round = next
	}
	return fsx.RemoveAll(name)
}

// showsHost reports whether the box sees the host's entries at and below n, and
// not the upper one that was there.
func (t *tender) showsHost(n *node, was fsx.Stat, children map[*node][]*node) bool {
	seen, err := t.view.Lstat(n.path)
	host, hostErr := t.host.Lstat(n.path)
	if err != nil || hostErr != nil || !looksSame(seen, host) || looksSame(seen, was) {
		return false
	}
	return !slices.ContainsFunc(children[n], func(c *node) bool { return !t.showsHost(c, c.upper, children) })
}

// looksSame compares what an overlay passes through from a layer.
func looksSame(a, b fsx.Stat) bool {
	a.Ino = b.Ino
	return a == b
}

func (t *tender) drop(n *node, children map[*node][]*node) {
	n.removed, t.shedPaths = true, append(t.shedPaths, n.path)
	delete(t.next.records, n.path)
	delete(t.run.live.unmerged, n.path)
	if n.host.Kind != fsx.Absent {
		for dir := range above(n.path) {
			delete(t.run.live.unmerged, dir)
		}
	}
	for _, c := range children[n] {
		t.drop(c, children)
	}
}

// confirmUnmerged tries the directories that may not show the host's, those that
// hold a stale name among them, with the entries that only the host has.
func (t *tender) confirmUnmerged(stale []staleName) {
	unmerged := t.run.live.unmerged
	doubtful := maps.Clone(unmerged)
	for _, s := range stale {
		if rec := t.next.records[path.Dir(s.path)]; rec != nil && rec.Dir {
			doubtful[path.Dir(s.path)] = true
		}
	}
	for dir := range doubtful {
		entries, _ := t.host.List(dir)
		for _, e := range entries {
			if upper, err := t.upper.Lstat(dir + "/" + e.Name); err != nil || upper.Kind != fsx.Absent {
				continue
			}
			if seen, err := t.view.Lstat(dir + "/" + e.Name); err != nil || seen.Kind != fsx.Absent {
				delete(unmerged, dir)
				break
			}
			unmerged[dir] = true
		}
	}
}

// sealUnmerged makes opaque each directory that does not show the host's and
// holds a file in the place of the host's. Removing such a file leaves no
// whiteout, so only the mark lets a scan see the deletion.
func (t *tender) sealUnmerged() (err error) {
	unmerged := t.run.live.unmerged
	for p, rec := range t.next.records {
		if len(unmerged) == 0 || !rec.Based || rec.Base.Kind == fsx.Absent {
			continue
		}
		for dir := range above(p) {
			holder := t.next.records[dir]
			if host, _ := t.host.Lstat(dir); unmerged[dir] && holder != nil && !holder.Covered && host.Kind == fsx.Directory {
				holder.Covered = true
				err = errors.Join(err, t.upper.At(dir, (*fsx.Dir).SetOpaque))
			}
		}
	}
	return err
}
