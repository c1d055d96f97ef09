package change

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"cordon/internal/change/stored"
	"cordon/internal/change/txn"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/text"
)

// Plan is an apply or a discard that has been worked out and not yet done. It
// holds a lock on the project, so that boxes apply one at a time. Close it.
type Plan struct {
	Set       *Set      // the changes that the options chose
	Chosen    []*Change // those that will go, with any that they need
	Held      []*Change // those that an apply leaves pending
	Conflicts []*Change // those of Chosen that stop an apply
	Rider     Rider     // may be set before Commit

	action  string
	lock    *fsx.Dir
	partial bool
	parts   [][]byte // for the digest: what was taken of the files applied in part
}

// lockPatience is how long to wait for another box's apply.
const lockPatience = time.Minute

// Rider ties work of the caller's own to a plan's transaction.
type Rider struct {
	// Tag is what LastTag returns afterwards. A plan with a tag is committed
	// even if it has no changes.
	Tag string `json:"tag,omitempty"`
	// Commit is the git commit to which a branch is brought, for the receipt.
	Commit string `json:"commit,omitempty"`
	// Applies says that a discard is known to the user as an apply, because
	// the caller has put the changes on a branch.
	Applies bool `json:"applies,omitempty"`
}

// known returns the name by which the user knows an action.
func (r Rider) known(action string) string {
	if r.Applies {
		return "apply"
	}
	return action
}

// ErrConflict is the answer to committing a plan that has conflicts.
var ErrConflict = errors.New("the host's changes conflict with the box's")

// Apply plans to bring changes into the project. A held path comes along only
// if opts names it, or names a held directory above it.
func (s *Store) Apply(opts Options) (*Plan, error) {
	p, err := s.plan("apply", opts)
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	for _, path := range opts.Paths {
		named[path] = true
	}
	for _, c := range p.Set.Changes {
		switch {
		case c.Refused && named[c.Path]:
			p.Close()
			return nil, fault.New("%s cannot be applied: %s", c.Path, c.Reason).
				Hint("drop it with: cordon discard %s", text.Shell(c.Path))
		case c.Refused, c.Held && !p.Set.released(c, named):
			p.Held = append(p.Held, c)
		default:
			c.node.picked = true
		}
	}
	// A file cannot come before the directory that it replaces has gone.
	for _, c := range slices.Clone(p.Held) {
		for n := c.node.parent; n != nil; n = n.parent {
			if n.picked && isLeaf(n.kind()) {
				n.change.Held, n.change.Reason = true, holdsHeld
				n.picked, p.Held = false, append(p.Held, n.change)
			}
		}
	}
	p.choose(func(n *node) bool { return n.kind() == fsx.Directory && n.host.Kind != fsx.Directory })
	for _, c := range p.Chosen {
		if c.Conflict != "" {
			p.Conflicts = append(p.Conflicts, c)
		}
	}
	return p, nil
}

func (set *Set) released(c *Change, named map[string]bool) bool {
	for n := c.node; n.parent != nil; n = n.parent {
		if named[n.path] && (n == c.node || isLeaf(n.kind()) || set.heldPath(n.path, true) != "") {
			return true
		}
	}
	return false
}

// plan locks the project and takes the set.
func (s *Store) plan(action string, opts Options) (_ *Plan, err error) {
	if _, err := s.Recover(); err != nil {
		return nil, err
	}
	p := &Plan{action: action}
	if p.lock, err = s.lockProject(); err != nil {
		return nil, err
	}
	p.Set, err = s.Changes(opts)
	if err == nil && p.Set.untidy && !s.live {
		// Paths that were ignored when the run ended were not tidied then.
		p.Set.Close()
		if _, err = s.settle(nil, opts.Ignored || opts.exposed); err == nil {
			p.Set, err = s.Changes(opts)
		}
	}
	if err != nil {
		p.lock.Close()
		return nil, err
	}
	return p, nil
}

func (s *Store) lockProject() (*fsx.Dir, error) {
	dir, err := fsx.Open(s.cfg.Project)
	if err != nil {
		return nil, fault.New("cannot open the project: %w", err)
	}
	// Where directories cannot be locked at all, the transaction's own checks
	// still refuse a file that someone else has just replaced.
	for start := time.Now(); errors.Is(dir.TryLock(), syscall.EWOULDBLOCK); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > lockPatience {
			dir.Close()
			return nil, fault.New("another process has held a lock on %s for %v", s.cfg.Project, lockPatience).
				Hint("if another box is applying its changes, wait for that and try again")
		}
	}
	return dir, nil
}

// choose fills in Chosen from the picked nodes, and picks each change above
// them for which needed is true.
func (p *Plan) choose(needed func(*node) bool) {
	for _, n := range slices.Backward(p.Set.nodes) {
		if n.picks > 0 && n.change != nil && needed(n) {
			n.picked = true
		}
		if n.parent.picks += n.picks; n.picked {
			n.parent.picks++
		}
	}
	for _, c := range p.Set.all {
		if c.node.picked {
			p.Chosen = append(p.Chosen, c)
		}
	}
}

// Overwrite settles for the box each conflict over a single file or link. The
// host's version is kept for Undo.
func (p *Plan) Overwrite() {
	p.Conflicts = slices.DeleteFunc(p.Conflicts, (*Change).CanOverwrite)
}

// CanOverwrite reports whether Overwrite would settle the change's conflict.
func (c *Change) CanOverwrite() bool {
	n := c.node
	return !n.blocked && n.kind() != fsx.Directory && (isLeaf(n.host.Kind) || n.host.Kind == fsx.Absent)
}

// Matches reports whether digest is that of the changes which the options
// chose, or that of all that is pending. extra is as for Set.Digest.
func (p *Plan) Matches(digest string, extra ...[]byte) (bool, error) {
	got, err := p.Set.Digest(extra...)
	if err == nil && got != digest && len(p.Set.Changes) < len(p.Set.all) {
		got, err = p.Set.digest(p.Set.all, extra)
	}
	return err == nil && got == digest, err
}

// Digest identifies the chosen changes, each taken whole. It is the digest of
// the plan's receipt, unless some file is applied only in part.
func (p *Plan) Digest() (string, error) { return p.Set.digest(p.Chosen, nil) }

// DigestWith is Digest with extra bytes, as for Set.Digest.
func (p *Plan) DigestWith(extra ...[]byte) (string, error) { return p.Set.digest(p.Chosen, extra) }

// Partial reports whether some file is applied only in part.
func (p *Plan) Partial() bool { return p.partial }

// Close releases the project.
func (p *Plan) Close() {
	p.Set.Close()
	p.lock.Close()
	p.lock = nil
}

// Commit carries the plan out, wholly or not at all.
func (p *Plan) Commit() error {
	switch {
	case len(p.Conflicts) > 0:
		return ErrConflict
	case len(p.Chosen) == 0 && p.Rider.Tag == "":
		return nil
	case p.action == "discard":
		err := p.commit(p.Set.discardEdits())
		if err == nil && p.Set.store.live {
			p.Set.removeEmptied()
		}
		return err
	}
	return p.commit(p.Set.applyEdits())
}

func (set *Set) applyEdits() []*txn.Edit {
	if set.store.live {
		return set.hostEdits()
	}
	return append(set.hostEdits(), set.upperEdits(nil)...)
}

// hostEdits returns the edits that apply the picked changes to the project.
func (set *Set) hostEdits() (edits []*txn.Edit) {
	for _, n := range set.nodes {
		if !n.picked && n.picks == 0 {
			continue
		}
		e := &txn.Edit{Side: txn.Host, Path: stored.Path(n.path), Old: n.host, New: fsx.Stat{Kind: n.kind(), Mode: n.perm()}}
		switch kind := n.kind(); {
		case kind == fsx.Directory && n.host.Kind == fsx.Directory:
			if !n.picked {
				continue
			}
			e.New.Mode |= n.host.Mode &^ 0o777
		case kind == fsx.Absent:
			if e.New = (fsx.Stat{}); !n.spent() || n.staying > 0 {
				continue
			}
		case kind != fsx.Directory && !n.picked:
			continue
		default:
			set.create(n, e)
		}
		edits = append(edits, e)
	}
	return edits
}

// create fills in the owner and the content of a new entry.
func (set *Set) create(n *node, e *txn.Edit) {
	owner := n
	for owner.host.Kind == fsx.Absent {
		owner = owner.parent
	}
	e.New.UID, e.New.GID, e.Owned = owner.host.UID, owner.host.GID, owner == n || os.Geteuid() == 0
	if !n.merges {
		e.Source = func() (*fsx.Content, error) { return set.source(n) }
		return
	}
	e.New.Mode = n.mergedPerm()
	e.Source = func() (*fsx.Content, error) {
		m := set.merge(n)
		if m.conflict != "" {
			return nil, &txn.ChangedError{Paths: []string{n.path}}
		}
		return fsx.Bytes(m.content), nil
	}
}

// upperEdits returns the edits that take spent entries out of the upper
// directory. A node that special returns true for has been dealt with.
func (set *Set) upperEdits(special func(*node) bool) (edits []*txn.Edit) {
	for _, n := range slices.Backward(set.nodes) {
		if special != nil && special(n) || n.upper.Kind == fsx.Absent || n.skipped || n.unreadable && !n.picked {
			continue
		}
		if n.spent() && n.entries == 0 && !set.spares(n) {
			edits = append(edits, n.upperEdit(fsx.Stat{}))
			n.parent.entries--
			n.removed = true
		}
	}
	return edits
}

func (n *node) upperEdit(to fsx.Stat) *txn.Edit {
	return &txn.Edit{Side: txn.Upper, Path: stored.Path(n.path), Old: n.upper, New: to}
}
