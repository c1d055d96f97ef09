package box

import (
	"errors"
	"slices"

	"cordon/internal/backend"
	"cordon/internal/fault"
)

// A copy can be folded back and made anew only while nothing runs in it, as a
// warm box often is between two commands.

// foldIfIdle pauses a box that sees a copy, and if nothing runs there settles
// its work as the end of a run does.
func (t *tender) foldIfIdle() (folded bool, err error) {
	if t.work.far == nil && slices.ContainsFunc(t.work.layers, func(l *layer) bool { return !l.copied }) {
		return false, nil
	}
	if err := t.Pause(); errors.Is(err, backend.ErrRestless) {
		return false, nil
	} else if err != nil || t.processes > 0 {
		return false, err
	}
	if err := errors.Join(t.work.fetch(), t.harvest(t.work.layers)); err != nil {
		return false, err
	}
	if err = t.work.collectCommits(t.held.changes); err == nil {
		_, err = t.held.tracking.End()
	}
	if err != nil {
		t.fail(err) // with the copy folded, further writes to it would be lost
	}
	return err == nil, err
}

// unfold brings a folded copy up to date, as the start of a run does.
func (t *tender) unfold() (err error) {
	defer func() {
		if err != nil {
			t.fail(err)
		}
	}()
	t.drain()
	t.news.Paths = nil
	h, w := t.held, t.work
	if _, err := t.Commits(h.changes).Recover(h.changes); err != nil {
		return err
	}
	if w.hidden, err = t.hidden(); err != nil {
		return err
	}
	if t.Repo != nil {
		if w.scrubbed, err = t.Repo.Scrubbed(); err != nil {
			return err
		}
	}
	before, err := t.Pending()
	if err != nil {
		return err
	}
	if _, err := h.git.Begin(len(before.Files.Changes) > 0); err != nil {
		return err
	}
	tracking, err := h.changes.Begin(beneath(t.Root, w.hidden...))
	if err != nil {
		return err
	}
	h.tracking = tracking
	for _, l := range w.layers {
		l.copied = false
		if w.far == nil {
			err = errors.Join(err, w.copy(l, w.replacements(l)))
		}
	}
	if w.far != nil { // a borrower may have changed the account
		if err = w.far.account.Reload(); err == nil {
			err = w.push("")
		}
	}
	t.refreshed.Store(true)
	return err
}

// refold folds a copy and brings it up to date, if nothing runs in it.
func (t *tender) refold() error {
	if folded, err := t.foldIfIdle(); !folded {
		return err
	}
	return t.unfold()
}

// recopy is catchUp for a copy.
func (t *tender) recopy(note func(string)) error {
	changed, sure := t.drain()
	if !changed && sure {
		return nil
	}
	t.news.Paths = t.news.Paths[:min(len(t.news.Paths), 1)] // which they are does not matter
	folded, err := t.foldIfIdle()
	if folded {
		return t.unfold()
	}
	if changed {
		note("this box works on a copy of the project, and does not see the host's latest edits while anything runs in it")
	}
	return err
}

func (t *tender) errCopyInUse() error {
	return fault.New("box %s works on a copy of the project, which cannot be changed while anything runs in it", t.Name).
		Hint("wait for its runs to end, or end them with `cordon down%s`", t.Name.Flag())
}
