package audit

import (
	"context"
	"errors"
	"fmt"

	"cordon/internal/audit/ledger"
	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/fault"
)

// isObsolete reports whether the project itself has lost the quoted code.
func (t *task) isObsolete() bool {
	return !t.finding.Insisted && ledger.Drifts(t.home.Root, []*ledger.Finding{&t.finding})[0] == ledger.Gone
}

func (t *task) markObsolete(context.Context) error {
	_, err := t.store.Write(ledger.Entry{Obsolete: t.Target})
	if err == nil {
		t.notify(fmt.Sprintf("%s is obsolete: its quote is no longer in %s; to have it fixed all the same: cordon audit triage %[1]s accept", t.Target, t.finding.Locator.Path))
	}
	return unlessOvertaken(err)
}

func unlessOvertaken(err error) error {
	if errors.Is(err, ledger.ErrOvertaken) || errors.Is(err, ledger.ErrCancelled) {
		return nil
	}
	return err
}

// remediate returns the fix, if the run has ended well and has reported one.
func (t *task) remediate(ctx context.Context) (*ledger.Fix, error) {
	work := t.named(t.Box)
	before, err := t.home.Snapshot()
	if err != nil {
		return nil, err
	}
	defer before.Close()
	if len(before.Set.Changes) > 0 {
		if err := errors.Join(t.named(t.Box+baseSuffix).Adopt(before), work.Adopt(before)); err != nil {
			return nil, err
		}
	}
	failure := t.play(ctx, work, nil)
	after, err := work.Snapshot()
	if err != nil {
		return nil, errors.Join(failure, err)
	}
	defer after.Close()
	fix := &ledger.Fix{Dispatch: t.id, Box: t.Box}
	claimed := false
	err = errors.Join(describe(fix, before.Set, after.Set), t.store.View(func(a *ledger.Audit) { claimed = a.Dispatch(t.id).Concluded == ledger.VerbFix }))
	if err != nil {
		return nil, errors.Join(failure, err)
	}
	// With nothing pending, not even an earlier fix can have covered this finding.
	if claimed && len(after.Set.Changes) == 0 && t.receipt.Failure == "" {
		t.receipt.Failure = "it reported a fix, and changed nothing"
	}
	if claimed && failure == nil && t.receipt.Failure == "" {
		if t.finding.NeedsProof() {
			fix.Proof, failure = t.prove(ctx, work, after)
		}
		if failure == nil {
			return fix, nil
		}
	}
	if len(fix.Paths) == 0 {
		t.remove(work)
	} else {
		t.notify(fmt.Sprintf("%s: its work is kept apart; to see it: cordon diff -b %s", t.label(), work.Name))
	}
	return nil, failure
}

// errTouched says that what waits in a fix's box is not what was recorded.
var errTouched = errors.New("its fix has been changed or removed since it was made")

// withFix calls use with what was pending before a fix and what is with it.
func (d *driver) withFix(fix *ledger.Fix, use func(before, after *box.Snapshot) error) error {
	before, err := d.named(fix.Box + baseSuffix).Snapshot()
	if err != nil {
		return err
	}
	defer before.Close()
	after, err := d.named(fix.Box).Snapshot()
	if err != nil {
		return err
	}
	defer after.Close()
	var now ledger.Fix
	if err := describe(&now, before.Set, after.Set); err != nil {
		return err
	}
	if now.Digest != fix.Digest {
		return errTouched
	}
	return use(before, after)
}

// reopenIfUnfit sends a finding back to be fixed if err says that its fix can no
// longer be used, and returns any other error.
func (d *driver) reopenIfUnfit(id string, err error) error {
	if !errors.Is(err, errTouched) && !errors.Is(err, errDiscarded) && !errors.Is(err, change.ErrConflict) && !errors.Is(err, change.ErrClash) {
		return err
	}
	why := fmt.Sprintf("%.300s", err.Error())
	d.notify(id + " is reopened: " + why)
	_, err = d.store.Write(ledger.Entry{Unfit: id, Why: why})
	return unlessOvertaken(err)
}

// verify runs a verifier in a new box that has the fix's files, and nothing else of its box.
func (t *task) verify(ctx context.Context) error {
	err := t.withFix(t.finding.Fix, func(_, fixed *box.Snapshot) error {
		return t.inspect(ctx, fixed)
	})
	if err != nil {
		t.receipt.Interrupted = true
	}
	return t.reopenIfUnfit(t.Target, err)
}

// land makes a finding's fix pending in the audit's box, if it is closed and that
// is still to do. It can be done again after a crash.
func (d *driver) land(id string) error {
	var fix *ledger.Fix
	err := d.store.View(func(a *ledger.Audit) {
		if f := a.Finding(id); f.Status == ledger.Closed && !f.Fix.Landed && !a.Cancelled {
			fix = new(*f.Fix)
		}
	})
	if fix != nil {
		if err = d.withFix(fix, func(before, after *box.Snapshot) error { return d.advance(id, fix, before, after) }); err != nil {
			return errors.Join(unlessOvertaken(d.reopenIfUnfit(id, err)), d.sweep())
		}
		_, err = d.store.Write(ledger.Entry{Landed: id})
	}
	return errors.Join(unlessOvertaken(err), d.sweep())
}

// errDiscarded keeps a fix from bringing back what the user has turned down.
var errDiscarded = errors.New("its fix builds on a change that has been discarded since")

// advance moves a fix to the audit's box.
func (d *driver) advance(id string, fix *ledger.Fix, before, after *box.Snapshot) error {
	home := d.named(d.Box)
	// A move that was cut short may itself have taken the earlier change away.
	if !fix.Landing {
		now, err := home.Snapshot()
		if err != nil {
			return err
		}
		defer now.Close()
		if path, err := discarded(before.Set, after.Set, now.Set); err != nil {
			return err
		} else if path != "" {
			return fmt.Errorf("%w, in %s", errDiscarded, path)
		}
		if _, err := d.store.Write(ledger.Entry{Landing: id}); err != nil {
			return err
		}
	}
	err := home.Advance(before, after)
	if !errors.Is(err, box.ErrBusy) {
		return err
	}
	if !fix.Landing {
		if _, err := d.store.Write(ledger.Entry{Landing: id, Retract: true}); err != nil {
			return err
		}
	}
	return fault.New("the fix of %s is verified, but cannot become pending while box %s is in use; it is kept in box %s", id, d.Box, fix.Box).
		Hint("when its runs have ended (`cordon down -b %s` ends them), run `cordon audit loop` again", d.Box)
}

// discarded returns a path that a fix has changed on top of an earlier change,
// which is now neither pending nor in the project; or "". A set does not list what
// the project has already, and a conflict is shown to the user in any case.
func discarded(before, after, now *change.Set) (string, error) {
	pending := pair(now, after)
	for _, was := range before.Changes {
		is := pending[was.Path][1]
		if pending[was.Path][0] != nil || is == nil || was.Conflict != "" {
			continue
		}
		if old, now, err := sides(before, after, was, is); err != nil || !old.equal(now) {
			return was.Path, err
		}
	}
	return "", nil
}
