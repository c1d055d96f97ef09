package commits

import (
	"cmp"
	"os"
	"strings"

	"cordon/internal/change"
	"cordon/internal/fault"
	"cordon/internal/fsx"
)

// Undone is what an undo took back.
type Undone struct {
	*change.Undone
	Branch string // the branch that was moved back or removed, if any
	Work   Work   // the git work that is pending again, if it had been cleared
}

// Undo takes back the last apply or discard, for files and git together.
func (s *Store) Undo(files *change.Store) (*Undone, error) {
	if _, err := s.Recover(files); err != nil {
		return nil, err
	}
	in, err := s.readIntent(doneDir)
	if err != nil {
		return nil, err
	}
	tag, err := files.LastTag()
	if err != nil {
		return nil, err
	}
	withGit := in != nil && in.ID == tag && s.Repo != nil
	if withGit {
		if err := cmp.Or(s.checkUndo(in), fsx.RemoveAll(s.Dir+undoingDir)); err != nil {
			return nil, err
		}
		if err := os.Rename(s.Dir+doneDir, s.Dir+undoingDir); err != nil {
			return nil, err
		}
	}
	undone := &Undone{}
	if undone.Undone, err = files.Undo(); err != nil || !withGit {
		return undone, err // Recover will see what became of the files
	}
	if err := s.revert(in); err != nil {
		return nil, err
	}
	if in.Move != nil {
		undone.Branch = in.Move.name()
	}
	if in.Clears {
		undone.Work, err = s.Pending()
	}
	return undone, err
}

func (s *Store) checkUndo(in *intent) error {
	st, err := s.current()
	if err != nil {
		return err
	}
	if in.Clears && !st.work().Empty() {
		return fault.New("the box has made commits or branches since, which the undo would replace").
			Hint("nothing was changed; only the last apply or discard can be undone, and only before new commits")
	}
	if err := s.checkAtRest(); in.Clears && err != nil {
		return err
	}
	m := in.Move
	if m == nil {
		return nil
	}
	name := m.name()
	now, err := s.host(project).lookUp([]string{string(m.Ref)}, "")
	switch id := now[string(m.Ref)]; {
	case err != nil:
		return err
	case id != m.New && (id != "" || !m.Create):
		return fault.New("%s has moved since the apply", name).
			Hint("nothing was changed; the apply left it at %s, so set it back there, or use `git revert`", Short(m.New))
	case m.Create:
		trees, err := s.host(project).run("worktree", "list", "--porcelain")
		if strings.Contains(trees+"\n", "\nbranch "+string(m.Ref)+"\n") {
			return fault.New("%s is checked out, so the undo cannot remove it", name).Hint("switch to another branch first")
		}
		return err
	case refName(st.host) != m.Ref:
		return fault.New("the host is no longer on %s", name).Hint("switch back to it first")
	}
	return s.checkMove(&move{Ref: m.Ref, Old: m.New, New: m.Old})
}

func (s *Store) revert(in *intent) error {
	dir := s.Dir + undoingDir
	err := s.markApplied(in.applied, false)
	if in.Clears && err == nil {
		err = s.unshelve(dir)
	}
	if m := in.Move; m != nil && err == nil {
		err = s.advance(m, true)
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(s.setRefs(in.Updates, true), s.giveBack(in)); err != nil {
		return err
	}
	return fsx.RemoveAll(dir)
}

// unshelve is the reverse of shelve.
func (s *Store) unshelve(dir string) error {
	move := s.layer().moveFrom
	if s.Live || exists(dir+shelvedFiles) {
		move = s.layer().moveFilesFrom
	}
	if err := move(dir); err != nil {
		return err
	}
	return moveState(dir, s.Dir)
}
