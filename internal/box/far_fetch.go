package box

import (
	"errors"

	"cordon/internal/carry"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/view"
)

// A run whose work could not be fetched stays open, as a killed one does, so that
// what the host edits meanwhile still shows as a conflict. Until it has been
// fetched or given up, nothing else changes the box.

// ErrUnfetched is in the chain of the error for a box whose work is still elsewhere.
var ErrUnfetched = errors.New("has work that has not been fetched")

// claim says what taking the lock does about such work.
type claim int

const (
	mustFetch claim = iota
	leaveThere
	giveUpOn
)

func (b *Box) errUnfetched(a *carry.Account, cause error) error {
	hint := "try again with `cordon fetch" + b.Name.Flag() + "`, or drop that work with `cordon fetch --give-up" + b.Name.Flag() + "`"
	if own := fault.HintOf(cause); own != "" {
		hint = own + "\n" + hint
	}
	return fault.New("box %s %w from %s %s: %v", b.Name, ErrUnfetched, a.Backend, a.Place, cause).Hint("%s", hint) //nolint:errorlint // its hint is in this one
}

// Unfetched names the place that has work of an idle box, or is "".
func (b *Box) Unfetched() string {
	if a, err := b.account(); err == nil && a.Unfetched {
		if purpose, held := b.holder(); !held || purpose != running {
			return string(a.Backend) + " " + a.Place
		}
	}
	return ""
}

// Fetch brings back the work that an earlier run has left elsewhere, if there is any.
func (b *Box) Fetch() error { return b.settleFar(mustFetch) }

// GiveUp drops that work, and the ignored files that runs have left there.
func (b *Box) GiveUp() error { return b.settleFar(giveUpOn) }

func (b *Box) settleFar(c claim) error {
	if b.Unfetched() == "" {
		return nil
	}
	unlock, err := b.lockAnd(editing, c)
	if err == nil {
		unlock()
	}
	return err
}

// DropIgnored has the next run on another machine start without the ignored files
// that earlier ones have left there. The box is locked or borrowed.
func (b *Box) DropIgnored() error {
	a, err := b.account()
	if err != nil {
		return err
	}
	return a.GiveUp()
}

// reclaim deals with work that is elsewhere, and reports whether it still is.
func (b *Box) reclaim(l *lock, c claim) (elsewhere bool, err error) {
	a, err := b.account()
	if err != nil || !a.Unfetched {
		return false, err
	}
	if l.interrupted = true; c == leaveThere && !a.Staged() {
		return true, nil
	}
	changes, err := b.Changes()
	if err := errors.Join(err, l.mark(running)); err != nil {
		return true, err
	}
	hidden, _, err := view.Hidden(b.Policy.Hide, b.Root)
	if err != nil {
		return true, err
	}
	layers := carriedLayers(b.layers(changes.Upper()), hidden)
	far, _ := b.on(a.Backend).walls().(carry.Backend)
	outcome := journal.Fetched
	switch {
	case c == giveUpOn:
		if outcome, err = journal.GivenUp, a.TakeBack(layers); err == nil {
			err = a.GiveUp()
		}
	case a.Staged():
		if err = a.Finish(layers); c == leaveThere && errors.Is(err, carry.ErrTakenBack) {
			return true, nil
		}
	default:
		outcome, err = b.fetchLate(far, a, layers)
	}
	if err != nil {
		return true, b.errUnfetched(a, err)
	}
	if err := b.logFetch(journal.Fetch{Backend: string(a.Backend), Place: a.Place, Outcome: outcome}); err != nil {
		b.Notify(err.Error()) // as for a late receipt
	}
	if far != nil {
		if err := far.Release(b.Policy, a.Place); err != nil {
			b.Notify(err.Error())
		}
	}
	return false, nil
}

func (b *Box) logFetch(e journal.Fetch) error {
	log, err := b.OpenLog()
	if err != nil {
		return err
	}
	if err = log.Append("", e); err == nil {
		err = log.Seal()
	}
	return errors.Join(err, log.Close())
}

func (b *Box) fetchLate(far carry.Backend, a *carry.Account, layers []carry.Layer) (outcome string, err error) {
	if far == nil {
		return "", errors.New("this cordon has no such backend")
	}
	if b.Waiting != nil {
		defer b.Waiting("fetching the last run's work")()
	}
	stream, err := far.Reach(b.Policy, a.Place)
	if errors.Is(err, carry.ErrLost) {
		b.Notify("the work of the last run in box " + string(b.Name) + " is lost: " + err.Error())
		return journal.Lost, a.GiveUp()
	} else if err != nil {
		return "", err
	}
	line := carry.NewLine(stream, a.Place)
	defer line.Close()
	if err := a.Reopen(line); err != nil {
		return "", err
	}
	if err := b.fetchOver(line, a, layers); err != nil {
		return "", err
	}
	b.Notify("fetched the work of the last run from " + string(a.Backend) + " " + a.Place)
	return journal.Fetched, nil
}

// dropFar removes the box from its far side, if that can be reached. If not, the
// far side sweeps it in time.
func (b *Box) dropFar(purge bool) {
	a, err := b.account()
	if err != nil || a.ID == "" {
		return
	}
	far, ok := b.on(a.Backend).walls().(carry.Backend)
	if !ok {
		return
	}
	stream, err := far.Reach(b.Policy, a.Place)
	if err == nil {
		line := carry.NewLine(stream, a.Place)
		err = a.Drop(line, purge)
		line.Close()
		err = errors.Join(err, far.Release(b.Policy, a.Place))
	}
	if err != nil && !errors.Is(err, carry.ErrLost) {
		b.Notify("box " + string(b.Name) + " may still have files at " + string(a.Backend) + " " + a.Place + ": " + err.Error())
	}
}
