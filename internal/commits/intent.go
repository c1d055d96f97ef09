package commits

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"cordon/internal/change"
	"cordon/internal/change/stored"
	"cordon/internal/fault"
	"cordon/internal/fsx"
)

const (
	doingDir   = "/doing"
	doneDir    = "/done"
	undoingDir = "/undoing"
	intentFile = "/intent.jsonl"
)

// intent is git's part of an apply or a discard. Every step that acts on one
// can be repeated, forwards and backwards.
type intent struct {
	ID      string   `json:"id"` // the tag of the files' transaction
	Move    *move    `json:"move,omitempty"`
	Updates []update `json:"updates,omitempty"`
	Clears  bool     `json:"clears,omitempty"`

	applied []stored.Path // what to mark as applied in a record that stays
}

// move advances the branch that the host has checked out, or makes a new one.
type move struct {
	Ref    stored.Path `json:"ref"`
	Old    string      `json:"old,omitempty"`
	New    string      `json:"new"`
	Create bool        `json:"create,omitempty"`
}

func (m *move) name() string { return strings.TrimPrefix(string(m.Ref), branches) }

func (s *Store) declare(in *intent) error {
	in.ID = rand.Text()
	dir := s.Dir + doingDir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	err := stored.Write(dir+intentFile, "intent", in, len(in.applied), slices.Values(in.applied))
	return cmp.Or(err, fsx.SyncDir(dir), fsx.SyncDir(s.Dir))
}

// readIntent returns nil if the folder holds none.
func (s *Store) readIntent(dir string) (*intent, error) {
	var applied []stored.Path
	in, err := stored.Read[intent](s.Dir+dir+intentFile, "intent", func(p *stored.Path) { applied = append(applied, *p) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	in.applied = applied
	return &in, err
}

// Recover completes or rolls back an apply, discard or undo that was cut
// short, for files and git together. It takes the place of files.Recover.
func (s *Store) Recover(files *change.Store) (note string, err error) {
	if note, err = files.Recover(); err != nil || s.Repo == nil {
		return note, err
	}
	for _, dir := range []string{doingDir, undoingDir} {
		in, err := s.readIntent(dir)
		if in == nil {
			continue
		}
		var tag string
		if err == nil {
			tag, err = files.LastTag()
		}
		switch filesDone := tag == in.ID; {
		case err != nil:
		case dir == doingDir && filesDone:
			note, err = cmp.Or(note, "completed an interrupted apply or discard"), s.finish(in)
		case dir == doingDir:
			err = fsx.RemoveAll(s.Dir + dir)
		case filesDone:
			err = os.Rename(s.Dir+dir, s.Dir+doneDir)
		default:
			note, err = cmp.Or(note, "completed an interrupted undo"), s.revert(in)
		}
		if err != nil {
			return "", fault.New("recover from an interrupted apply, discard or undo: %w", err)
		}
	}
	return note, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (s *Store) finish(in *intent) error {
	if err := s.setRefs(in.Updates, false); err != nil {
		return err
	}
	if m := in.Move; m != nil {
		if err := s.advance(m, false); err != nil {
			return err
		}
	}
	err := cmp.Or(s.giveBack(in), s.markApplied(in.applied, true))
	if in.Clears && err == nil {
		err = s.shelve(s.Dir + doingDir)
	}
	if err == nil {
		err = fsx.RemoveAll(s.Dir + doneDir)
	}
	if err != nil {
		return err
	}
	return os.Rename(s.Dir+doingDir, s.Dir+doneDir)
}

// advance takes the move's ref from one commit to the other, with the index if
// it is checked out. It leaves a ref that the user has moved meanwhile.
func (s *Store) advance(m *move, back bool) error {
	g, from, to, why := s.host(project), m.Old, m.New, "cordon apply"
	if m.Create {
		from = ""
	}
	if back {
		from, to, why = to, from, "cordon undo"
	}
	if m.Create {
		if now, err := g.lookUp([]string{string(m.Ref)}, ""); err != nil || now[string(m.Ref)] != from {
			return err
		}
	} else {
		if head, err := s.Repo.Head(); err != nil || refName(head) != m.Ref || head.Commit != from {
			return err
		}
		if err := g.carryIndex(from, to); err != nil {
			return err
		}
		// Without stat data the new entries would look modified. A failure only costs that.
		_, _ = g.run("update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh")
	}
	_, err := g.feed(updateLine(m.Ref, from, to), "update-ref", "-m", why, "--stdin")
	return err
}

// checkMove refuses, while nothing has been changed, what advance would trip over.
func (s *Store) checkMove(m *move) error {
	locks := []string{s.Repo.Common + "/" + string(m.Ref), s.Repo.Common + "/reftable/tables.list"}
	if !m.Create {
		locks = append(locks, s.Repo.Dir+"/index", s.Repo.Dir+"/HEAD")
	}
	for _, file := range locks {
		if exists(file + ".lock") {
			return fault.New("git is busy in the project: %s.lock exists", file).Hint("try again, or remove that file if no git is running")
		}
	}
	if !m.Create && !s.indexAllows(m.Old, m.New) {
		return fault.New("you have staged changes to files that the commit touches").Hint("commit or unstage those first; nothing was changed")
	}
	return nil
}

func (s *Store) markApplied(paths []stored.Path, applied bool) error {
	if len(paths) == 0 {
		return nil
	}
	rec, err := s.load()
	if err != nil {
		return err
	}
	for i, t := range rec.paths {
		if _, found := slices.BinarySearch(paths, t.Path); found {
			if rec.paths[i].Applied = applied; applied {
				rec.paths[i].Left = s.host(project).stamp(string(t.Path))
			}
		}
	}
	return s.save(rec)
}

// shelve moves the git work into dir.
func (s *Store) shelve(dir string) error {
	move := s.layer().moveTo
	if s.Live {
		move = s.layer().moveFilesTo
	}
	if err := move(dir); err != nil {
		return err
	}
	return moveState(s.Dir, dir)
}

func moveState(from, to string) error {
	for _, name := range []string{recordFile, objectsDir, baseFile} {
		if !exists(from + name) {
			continue
		}
		if err := fsx.RemoveAll(to + name); err != nil {
			return err
		}
		if err := os.Rename(from+name, to+name); err != nil {
			return err
		}
	}
	return nil
}
