package box

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/change"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/keeper"
	"cordon/internal/sys/unix"
	"cordon/internal/wire"
)

// loanFile is locked by a borrower, which may outlive the keeper.
func (b *Box) loanFile() string { return filepath.Join(b.data, "loan") }

func (b *Box) awaitBorrower() {
	if f, err := fsx.Lock(b.loanFile(), unix.LOCK_SH); err == nil {
		_ = f.Close()
	}
}

// borrow returns the store of a live box, and the function that gives it back.
func (b *Box) borrow(edit bool) (store *change.Store, giveBack func() error, err error) {
	c, err := keeper.Dial(b.Path)
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			_ = c.Close()
		}
	}()
	if c.Suspended() {
		return nil, nil, fault.New("box %s %w, and its cordon is suspended", b.Name, ErrBusy).Hint("resume it with `fg` or `bg`, and try again")
	}
	if err := c.Begin(keeper.Message{Borrow: &keeper.Borrow{Edit: edit}}); err != nil {
		return nil, nil, err
	}
	m, files, err := c.Receive()
	defer wire.CloseAll(files)
	switch {
	case err == nil && m.Failed != nil:
		_, err = unpack(m.Failed)
		return nil, nil, err
	case err != nil || m.Lent == nil:
		return nil, nil, keeper.ErrAbsent
	}
	l := loan{Client: c, edit: edit}
	if store, err = b.Changes(); err == nil && edit {
		err = l.claim(b, files)
	}
	if err != nil {
		return nil, nil, errors.Join(err, l.end())
	}
	if m.Lent.Mounted || m.Lent.Current && !edit {
		store = store.Live(l.view)
	} else if !m.Lent.Current {
		b.Notify("box " + string(b.Name) + " works on a copy; what it writes shows here only once nothing runs in it")
	}
	return store, l.end, nil
}

// Edit takes a box that exists, live or not, for a command that changes its
// pending work.
func (b *Box) Edit() (store *change.Store, done func() error, err error) {
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if store, done, err = b.borrow(true); !errors.Is(err, keeper.ErrAbsent) {
			return store, done, err
		}
		unlock, err := b.lock(editing)
		if errors.Is(err, ErrBusy) && time.Since(began) < patience {
			continue // it is on its way up or down, or another command has it
		} else if err != nil {
			return nil, nil, err
		}
		if store, err = b.Changes(); err != nil {
			unlock()
			return nil, nil, err
		}
		return store, func() error { unlock(); return nil }, nil
	}
}

// Look is Settle, and returns the store as well. The keeper of a live box first
// records all that the box has done so far.
func (b *Box) Look() (store *change.Store, busy bool, err error) {
	if busy, err = b.Settle(); err == nil && busy {
		var done func() error
		if store, done, err = b.borrow(false); err == nil {
			return store, true, done()
		}
		if !errors.Is(err, keeper.ErrAbsent) && !errors.Is(err, ErrBusy) {
			b.Notify(err.Error())
		}
		err = nil // what is on disk can still be shown
	}
	if err == nil {
		store, err = b.Changes()
	}
	return store, busy, err
}

// loan is the borrower's side of a keeper.Borrow.
type loan struct {
	*keeper.Client
	edit bool
	lock *os.File
	view *fsx.Dir
}

func (l *loan) claim(b *Box, files []*os.File) (err error) {
	if l.lock, err = os.OpenFile(b.loanFile(), os.O_RDONLY|os.O_CREATE, 0o600); err == nil {
		err = fsx.Flock(l.lock, unix.LOCK_EX)
	}
	if err == nil && l.HungUp() {
		return keeper.ErrAbsent // whoever has the box by now may not have waited
	}
	if err == nil && len(files) > 0 {
		l.view, err = openView(files[0])
	}
	return err
}

// end returns when the box runs again, and sees what was done.
func (l *loan) end() error {
	defer l.Close()
	l.view.Close()
	if _ = l.lock.Close(); !l.edit {
		return nil
	}
	_ = l.Send(keeper.Message{Finish: &keeper.Finish{}})
	if m, _, err := l.Receive(); err == nil && m.Done != nil && m.Done.Error != nil {
		return fault.New("the box had to be ended, with its work kept: %w", m.Done.Error.Unpack())
	}
	return nil //nolint:nilerr // if the keeper has gone, the next command settles the box
}
