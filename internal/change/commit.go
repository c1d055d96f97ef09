package change

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"cordon/internal/change/stored"
	"cordon/internal/change/txn"
	"cordon/internal/fault"
	"cordon/internal/fsx"
)

// summary heads the list "before".
type summary struct {
	Action string   `json:"action"`
	Digest string   `json:"digest"`
	Packs  []string `json:"packs,omitempty"` // those that its records point into
	Rider
	live bool
}

// Versions implements stored.Versioned. Version 2 is for a live box: an undo that
// did not know Stayed would take the changes from the project and give the box none.
func (s summary) Versions() (needed, newest int) {
	if s.live {
		return 2, 2
	}
	return 1, 2
}

// undoItem is what an undo must remember of one path.
type undoItem struct {
	record
	Status Status  `json:"status,omitempty"` // if it was a listed change
	Locked *uint32 `json:"locked,omitempty"` // the upper entry's true mode, if it was opened up
	// Stayed is the box's side, if the box was live and the transaction left it there.
	Stayed fsx.Stat `json:"stayed,omitzero"`
}

// commit runs the edits of a plan, and stores what an undo will need.
func (p *Plan) commit(edits []*txn.Edit) error {
	set := p.Set
	digest, err := set.digest(p.Chosen, p.parts)
	if err == nil {
		err = p.markIgnored()
	}
	if err != nil {
		return err
	}
	next := ledger{set.ledger.ledgerHead, maps.Clone(set.ledger.records)}
	modes := map[string]uint32{}
	packs := map[string]bool{}
	var affected []*node
	bases := &pack{dir: set.store.file("bases")}
	for _, n := range set.nodes {
		if n.skipped || !n.picked && n.picks == 0 && !n.removed {
			continue
		}
		affected, packs[n.base.Pack] = append(affected, n), true
		isDir := n.upper.Kind == fsx.Directory
		switch {
		case set.store.live && p.action == "apply" && isLeaf(n.kind()) && n.picked && n.spent():
			if next.records[n.path], err = set.appliedRecord(n, bases); err != nil {
				bases.close()
				return err
			}
		case n.removed, n.spent() && !isDir:
			delete(next.records, n.path)
		case p.action == "apply" && isDir && (n.picked || n.host.Kind != fsx.Directory):
			next.records[n.path] = dirRecord(n, n.perm())
		case n.reopened, p.action == "discard" && isDir && n.picked && n.host.Kind == fsx.Directory:
			next.records[n.path] = dirRecord(n, n.host.Perm())
			if n.host.Mode&0o700 != 0o700 || n.mode != n.upper.Mode {
				modes[n.path] = n.host.Mode
			}
		}
	}
	bases.close()
	delete(packs, "")
	head := summary{p.action, digest, slices.Sorted(maps.Keys(packs)), p.Rider, set.store.live}
	return set.store.transact(set.trees, newReceipt(p.Rider.known(p.action), head, p.Chosen), edits, next, modes, func(dir string) error {
		return stored.Write(dir+"/before", "before", head, len(affected), func(yield func(undoItem) bool) {
			for _, n := range affected {
				if !yield(n.undoItem(set.store.live)) {
					return
				}
			}
		})
	})
}

func dirRecord(n *node, perm uint32) *record {
	return &record{
		Path: stored.Path(n.path), Based: true, Dir: true, Since: n.old.Since, Covered: n.old.Covered && n.old.Dir,
		Base: base{Stat: fsx.Stat{Kind: fsx.Directory, Mode: perm}},
	}
}

func (n *node) undoItem(live bool) undoItem {
	item := undoItem{record: *n.record()}
	item.Since = n.old.Since
	if live {
		item.Stayed = n.stayed()
	}
	if n.picked {
		item.Status = n.change.Status
	}
	if n.mode != n.upper.Mode {
		item.Locked = &n.mode
	}
	return item
}

func (s *Store) place(t trees) txn.Place {
	return txn.Place{Dir: s.file("txn"), Previous: s.file("undo"), Trees: [2]*fsx.Tree{txn.Host: t.host, txn.Upper: t.upper}}
}

type modeNote struct {
	Path stored.Path `json:"path"`
	Mode uint32      `json:"mode"`
}

// transact runs edits. If they are committed, next becomes the ledger and the
// true modes are noted. prepare may add files to the transaction's folder.
func (s *Store) transact(t trees, receipt Receipt, edits []*txn.Edit, next ledger, modes map[string]uint32, prepare func(dir string) error) error {
	dir, action := s.file("txn"), receipt.Action
	if s.live {
		if err := s.loosen(t, edits); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	err := errors.Join(fsx.SyncDir(s.cfg.Dir), next.write(dir+"/ledger"), receipt.write(dir+"/receipt"), prepare(dir))
	if err == nil && len(modes) > 0 {
		var notes []modeNote
		for path, mode := range modes {
			notes = append(notes, modeNote{stored.Path(path), mode})
		}
		err = stored.Write(dir+"/modes", "modes", struct{}{}, len(notes), slices.Values(notes))
	}
	if err == nil {
		err = s.place(t).Commit(action, edits)
	}
	if err == nil {
		if err = s.conclude(action); err == nil {
			s.sweepPacks(next)
			return nil
		}
	}
	outcome, again := s.resolve(t)
	switch {
	case again != nil:
		return fault.New("the %s was interrupted: %w", action, errors.Join(err, again)).
			Hint("mend the cause; the next cordon command on this box will complete it or roll it back")
	case outcome.Committed:
		return nil
	}
	return fault.New("%w", err).Hint("nothing was changed%s", displaced(outcome))
}

// conclude does what follows a commit. Each step can be repeated.
func (s *Store) conclude(action string) error {
	var noted error
	_, err := stored.Read[struct{}](s.file("txn/modes"), "modes", func(m *modeNote) {
		noted = errors.Join(noted, s.noteMode(string(m.Path), m.Mode))
	})
	if err = errors.Join(ignoreMissing(err), noted); err != nil {
		return err
	}
	for _, name := range []string{"ledger", "receipt"} {
		if err := os.Rename(s.file("txn/"+name), s.file(name)); ignoreMissing(err) != nil {
			return err
		}
	}
	if err := s.drop("undo"); err != nil {
		return err
	}
	if action == "undo" {
		return s.drop("txn")
	}
	return os.Rename(s.file("txn"), s.file("undo"))
}

// drop removes a folder of the store in one step, as others see it.
func (s *Store) drop(name string) error {
	if err := fsx.RemoveAll(s.file("trash")); err != nil {
		return err
	}
	if err := os.Rename(s.file(name), s.file("trash")); err != nil {
		return ignoreMissing(err)
	}
	return fsx.RemoveAll(s.file("trash"))
}

// resolve completes or rolls back the transaction in the store's folder.
func (s *Store) resolve(t trees) (txn.Outcome, error) {
	t.upper.Reset()
	t.host.Reset()
	outcome, err := s.place(t).Resolve()
	if err != nil {
		return outcome, err
	}
	if outcome.Committed {
		return outcome, s.conclude(outcome.Action)
	}
	var moved []string
	for _, e := range outcome.Edits {
		if e.Side == txn.Host && isLeaf(e.Old.Kind) {
			moved = append(moved, string(e.Path))
		}
	}
	s.restamp(t.host, moved)
	return outcome, s.drop("txn")
}

// restamp updates the bases that are known by their stat data alone, after
// cordon itself has moved those files out and back. If it fails, they will
// look changed by the host, which is safe.
func (s *Store) restamp(host *fsx.Tree, paths []string) {
	l, err := s.readLedger()
	stale := false
	for _, path := range paths {
		if r := l.records[path]; r != nil && r.Base.Sum == "" && isLeaf(r.Base.Kind) {
			now, _ := host.Lstat(path)
			if r.Base.Kind == now.Kind && r.Base.Size == now.Size && r.Base.Mtime == now.Mtime && r.Base.Mode == now.Mode {
				r.Base.Stat, stale = now, true
			}
		}
	}
	if err == nil && stale {
		_ = l.write(s.file("ledger"))
	}
}

func (s *Store) recoverTxn() (note string, err error) {
	lock, err := s.lockProject()
	if err != nil {
		return "", err
	}
	defer lock.Close()
	t, err := s.openTrees()
	if err != nil {
		return "", err
	}
	defer t.close()
	outcome, err := s.resolve(t)
	switch {
	case err != nil:
		return "", fmt.Errorf("recover from an interrupted apply, discard or undo: %w", err)
	case outcome.Committed:
		return fmt.Sprintf("completed an interrupted %s", outcome.Action), nil
	case outcome.Action == "":
		return "", nil // it had not begun
	}
	return fmt.Sprintf("rolled back an interrupted %s%s", outcome.Action, displaced(outcome)), nil
}

func displaced(o txn.Outcome) string {
	if len(o.Displaced) == 0 {
		return ""
	}
	return "; files edited meanwhile were left, and their earlier versions are " + strings.Join(o.Displaced, ", ")
}
