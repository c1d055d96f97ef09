package box

import (
	"errors"
	"os"
	"sync"

	"cordon/internal/backend"
	"cordon/internal/fault"
	"cordon/internal/keeper"
	"cordon/internal/wire"
)

// The keeper of a live box has its lock. Another process that would change the
// pending work borrows it: the keeper pauses the box, and resumes it when their
// connection ends, in whatever way.

// lend serves a keeper.Borrow.
func (t *tender) lend(c *keeper.Conn, ask *keeper.Borrow) error {
	if t == nil && ask.Edit {
		return fault.New("the box is live with --workspace direct, so it has nothing pending, and nothing can be put back in it").
			Hint("end it with `cordon down`, then try again; what it wrote is in the project, where git can take it back")
	} else if t == nil {
		return c.Send(keeper.Message{Lent: &keeper.Lent{Current: true}})
	}
	if !t.lock() {
		return keeper.ErrAbsent
	}
	unlock := sync.OnceFunc(t.unlock)
	defer unlock()
	lent, takeBack, err := t.ready(ask.Edit)
	if errors.Is(err, backend.ErrGuestGone) || err != nil && t.cause() != nil {
		return keeper.ErrAbsent
	} else if err != nil {
		return err
	}
	var files []*os.File
	if lent.Mounted && ask.Edit {
		files = append(files, t.top)
	}
	if c.Send(keeper.Message{Lent: &lent}, files...) == nil && takeBack != nil {
		_, files, _ = c.Receive()
		wire.CloseAll(files)
	}
	if takeBack == nil {
		return nil
	}
	// A borrower that has not said that it is done may still be at work.
	t.awaitBorrower()
	if err = takeBack(); err != nil && t.cause() == nil && !errors.Is(err, backend.ErrGuestGone) {
		t.fail(err) // the box must not go on over layers that it has wrong
	}
	unlock()
	if errors.Is(err, backend.ErrGuestGone) || t.cause() != nil && !errors.Is(t.cause(), err) {
		err = nil // the box has ended, and will be settled
	}
	_ = c.Send(keeper.Message{Done: &keeper.Done{Error: keeper.Pack(err)}})
	return nil
}

// ready brings the store up to date with the box, and returns what has to be
// done when the borrower has finished, if anything.
func (t *tender) ready(edit bool) (lent keeper.Lent, takeBack func() error, err error) {
	if t.copies() {
		folded, err := t.foldIfIdle()
		switch {
		case err != nil:
			return lent, nil, err
		case !folded && edit:
			return lent, nil, t.errCopyInUse()
		case !folded:
			return lent, nil, nil
		}
		if !edit {
			return keeper.Lent{Current: true}, nil, t.unfold()
		}
		return keeper.Lent{Current: true}, t.unfold, nil
	}
	if edit {
		if err := t.Pause(); err != nil {
			return lent, nil, err
		}
		t.due, takeBack = true, t.afterEdit
	}
	if err := t.catchUp(true); err != nil {
		return lent, nil, err
	}
	if err := t.note(); err != nil {
		return lent, nil, err
	}
	return keeper.Lent{Mounted: true, Current: true}, takeBack, nil
}

// afterEdit completes or rolls back what a killed borrower has left, and shows
// the box the outcome.
func (t *tender) afterEdit() error {
	changes := t.held.changes.Live(t.view)
	if _, err := t.Commits(changes).Recover(changes); err != nil {
		return err
	}
	log, err := t.log()
	if err == nil {
		err = LogReceipt(changes, log)
	}
	if err != nil {
		t.Notify(err.Error())
	}
	if err := t.guardSecrets(); err != nil {
		return err
	}
	t.news.Edited = true
	if err := t.catchUp(true); err != nil {
		t.Notify(err.Error()) // the next refresh tries again
		return t.Forget()
	}
	return nil
}
