package change

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/git"
)

// Status says what a change does to its path.
type Status string

// The statuses. A path that changes type is Modified, except that a file
// which makes way for a directory of files is Deleted, and the reverse Added.
const (
	Added    Status = "added"
	Modified Status = "modified"
	Deleted  Status = "deleted"
)

// Change is one pending path. A directory is a change only if nothing else
// implies it: it is new and empty, deleted and empty, or has a new mode.
type Change struct {
	Path     string // relative to the project; any bytes
	Status   Status
	Old, New Entry
	Held     bool   // a plain apply leaves it pending
	Reason   string // why it is held
	Refused  bool   // held, and never applied even when named
	Conflict string // why the host's own changes stand in the way, or ""
	Merges   bool   // the host has changed it too, and the two merge cleanly
	Ignored  bool

	node  *node
	sum   string // of the new content, once known
	moved bool   // in a live box: it was read twice, and differed
}

func byPath(a, b *Change) int { return strings.Compare(a.Path, b.Path) }

// Entry is one side of a change.
type Entry struct {
	Kind fsx.Kind
	Perm uint32
	Size int64
}

// GitMode is the entry's mode as git spells it, or 0 if it is no file or link.
func (e Entry) GitMode() uint32 {
	switch {
	case e.Kind == fsx.Link:
		return git.ModeLink
	case e.Kind != fsx.File:
		return 0
	case e.Perm&0o100 != 0:
		return git.ModeExecutable
	}
	return git.ModeFile
}

// Options chooses changes.
type Options struct {
	Paths   []string // relative to the project, each with all below it; none means all
	Ignored bool     // git-ignored paths too

	// exposed includes the paths that only the box's own rules ignore.
	exposed bool
}

// Set is the pending changes at one moment.
type Set struct {
	Changes []*Change // sorted by path
	Live    bool      // a run has begun and not ended, so the set may be changing

	trees
	store    *Store
	ledger   ledger
	nodes    []*node // parents before children
	all      []*Change
	holder   *holder
	potent   []potent
	aliases  []alias
	untidy   bool
	overflow bool
	frozen   *frozen // see Freeze
}

// Changes returns what is pending, and writes nothing. Close the set after use.
func (s *Store) Changes(opts Options) (*Set, error) {
	run, err := s.readRunning()
	if err != nil {
		return nil, err
	}
	set, err := s.scan(run, false, opts)
	if err != nil {
		return nil, err
	}
	set.Live = run != nil || s.has("txn")
	if err := set.narrow(opts); err != nil {
		set.Close()
		return nil, err
	}
	return set, nil
}

// All returns every pending change, whatever paths the options named.
func (set *Set) All() []*Change { return set.all }

// PassedOver returns the git-ignored paths that the box has written to or deleted,
// and that the options left out. Nothing below them has been looked at.
func (set *Set) PassedOver() (paths []string) {
	for _, n := range set.nodes {
		if n.skipped && n.upper.Kind != fsx.Absent {
			paths = append(paths, n.path)
		}
	}
	return paths
}

// Close releases the directories through which contents are read.
func (set *Set) Close() {
	if set.close(); set.frozen != nil {
		set.frozen.release()
		set.frozen = nil
	}
	set.trees = trees{fsx.NewTree(nil), fsx.NewTree(nil)}
}

// list decides, once all below it is known, whether a path is a change.
func (set *Set) list(n *node) {
	kind, old := n.kind(), n.base.Kind
	listed := n.differs
	switch {
	case n.refused != "":
		listed = true
	case kind == fsx.Directory && old == fsx.Absent && !n.base.Unknown:
		listed = listed && n.live == 0
	case kind == fsx.Absent && old == fsx.Directory:
		listed = listed && n.staying == 0 && n.below == 0
	case old == fsx.Directory && kind != fsx.Directory && n.staying > 0 && n.conflict == "":
		n.conflict = "on the host it is a directory with files that are new or ignored"
	}
	if kind == fsx.Absent && n.differs && n.staying == 0 {
		n.parent.staying--
	}
	n.parent.below += n.below
	if !listed {
		return
	}
	n.parent.below++
	c := &Change{
		Path: n.path, Status: Modified, Conflict: n.conflict, Merges: n.merges, Ignored: n.ignored, node: n,
		Old: entryOf(old, n.base.Perm(), n.base.Size), New: entryOf(kind, n.perm(), n.upper.Size),
	}
	switch {
	case kind == fsx.Absent, kind == fsx.Directory && isLeaf(old) && n.below > 0:
		c.Status = Deleted
	case old == fsx.Absent && !n.base.Unknown, old == fsx.Directory && kind != fsx.Directory && n.below > 0:
		c.Status = Added
	}
	n.change, set.Changes = c, append(set.Changes, c)
}

func entryOf(kind fsx.Kind, perm uint32, size int64) Entry {
	switch kind {
	case fsx.Absent:
		return Entry{}
	case fsx.File, fsx.Link:
		return Entry{kind, perm, size}
	default:
		return Entry{kind, perm, 0}
	}
}

// narrow keeps the changes at and below opts.Paths.
func (set *Set) narrow(opts Options) error {
	if set.all = set.Changes; len(opts.Paths) == 0 {
		return nil
	}
	matched := map[string]bool{}
	for _, p := range opts.Paths {
		matched[p] = false
	}
	set.Changes = nil
	for _, c := range set.all {
		chosen := false
		for n := c.node; n != nil; n = n.parent {
			if _, named := matched[n.path]; named {
				chosen, matched[n.path] = true, true
			}
		}
		if chosen {
			set.Changes = append(set.Changes, c)
		}
	}
	for _, p := range opts.Paths {
		if !matched[p] && p != "." {
			hint := "`cordon status` lists what is pending"
			if !opts.Ignored {
				hint += "; git-ignored paths need --ignored"
			}
			return fault.Usage("nothing is pending at %s", p).Hint("%s", hint)
		}
	}
	return nil
}

// ErrNoBase says that what a path held before the box changed it is not known.
var ErrNoBase = errors.New("its earlier content is not known")

// OpenOld opens the base of a change, or returns nil if that was not a file or link.
func (set *Set) OpenOld(c *Change) (*fsx.Content, error) {
	if !isLeaf(c.Old.Kind) && !c.node.base.Unknown {
		return nil, nil
	}
	if f := set.frozen; f != nil && f.old[c.node] != nil {
		return lent(f.old[c.node]), nil
	}
	if isLeaf(c.Old.Kind) {
		if content := set.baseContent(c.node); content != nil {
			return content, nil
		}
	}
	return nil, ErrNoBase
}

// OpenNew opens the box's side of a change, or returns nil if that is not a file or link.
func (set *Set) OpenNew(c *Change) (*fsx.Content, error) {
	if !isLeaf(c.New.Kind) {
		return nil, nil
	}
	if set.frozen != nil {
		return lent(set.frozen.new[c.node]), nil
	}
	if set.store.live {
		return set.openSteady(c)
	}
	return set.upper.Open(c.Path)
}

// Stable reports whether the box has been at rest since the set was taken, so
// that all that was read from it belongs together.
func (set *Set) Stable() bool {
	if set.frozen != nil {
		return true
	}
	if !set.store.live && (set.Live || set.store.has("running")) {
		return false
	}
	return set.unmoved(set.Changes)
}

func (set *Set) unmoved(changes []*Change) bool {
	for _, c := range changes {
		if now, err := set.upper.Lstat(c.Path); err != nil || now != c.node.upper || c.moved {
			return false
		}
	}
	return true
}

// Digest identifies the set's changes: paths, types, modes, bases and new
// contents, those of the new directories above them, and any extra bytes.
func (set *Set) Digest(extra ...[]byte) (string, error) { return set.digest(set.Changes, extra) }

func (set *Set) digest(changes []*Change, extra [][]byte) (string, error) {
	h := sha256.New()
	fmt.Fprintf(h, "cordon-changes 1 %d\n", len(changes))
	for _, c := range changes {
		sum, err := set.newSum(c)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(h, "%d:%s %d %o %d %s %d %o %s", len(c.Path), c.Path,
			c.Old.Kind, c.Old.Perm, c.Old.Size, c.node.base.Sum, c.New.Kind, c.New.Perm, sum)
		for n := c.node.parent; n != nil; n = n.parent {
			if n.kind() == fsx.Directory && n.base.Kind != fsx.Directory {
				fmt.Fprintf(h, " %o", n.perm())
			}
		}
		fmt.Fprintln(h)
	}
	for _, b := range extra {
		if len(b) > 0 {
			fmt.Fprintf(h, "%d:%s\n", len(b), b)
		}
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}

func (set *Set) newSum(c *Change) (string, error) {
	if c.sum != "" {
		return c.sum, nil
	}
	content, err := set.OpenNew(c)
	if errors.Is(err, fs.ErrPermission) {
		return "unreadable", nil // an ignored file with mode 000; apply will open it up and differ
	}
	if content == nil || err != nil {
		return "", err
	}
	defer content.Close()
	sum, err := content.Sum()
	if err == nil {
		c.sum = sum
	}
	return sum, err
}

// within reports whether p is dir or lies below it.
func within(p, dir string) bool {
	rest, ok := strings.CutPrefix(p, dir)
	return ok && (rest == "" || rest[0] == '/')
}
