package audit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"cordon/internal/audit/ledger"
	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/fsx"
	"cordon/internal/policy"
)

// A remediator works in a box of its own, where its fix stays until a verifier
// has closed the finding. A second box, with baseSuffix, keeps what was pending
// when it began, so that its own work can be told from that after any crash.
const baseSuffix = "-base"

func (d *driver) boxPrefix() string { return fmt.Sprintf("audit%d-", d.Number) }

func (d *driver) boxName(dispatch string) string {
	return d.boxPrefix() + strings.ToLower(strings.ReplaceAll(dispatch, "-", ""))
}

func (d *driver) named(name string) *box.Box { return d.box(name, policy.Review, false) }

// remove takes away one of the audit's own boxes. One that stays does no harm.
func (d *driver) remove(b *box.Box) {
	if exists, _ := b.Exists(); exists {
		if _, err := b.Remove(true); err != nil {
			d.notify(fmt.Sprintf("box %s is no longer needed, but stays: %v", b.Name, err))
		}
	}
}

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
	work := t.named(t.Envelope.Box)
	before, err := t.home.Snapshot()
	if err != nil {
		return nil, err
	}
	defer before.Close()
	if len(before.Set.Changes) > 0 {
		if err := errors.Join(t.named(t.Envelope.Box+baseSuffix).Adopt(before), work.Adopt(before)); err != nil {
			return nil, err
		}
	}
	failure := t.play(ctx, work, nil)
	after, err := work.Snapshot()
	if err != nil {
		return nil, errors.Join(failure, err)
	}
	defer after.Close()
	fix := &ledger.Fix{Dispatch: t.id, Box: t.Envelope.Box}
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

// The limits of what the ledger keeps of a fix.
const (
	maxFixPaths = 100
	maxPatch    = 16 << 10
	maxDiffed   = 256 << 10 // a larger file is only named
)

// side is what a path holds before or after a run.
type side struct {
	change.Entry
	sum, text string
}

// sideOf reads a path as a set has it, or else as the other set has its base.
func sideOf(set, other *change.Set, own, others *change.Change) (s side, err error) {
	var content *fsx.Content
	if own != nil {
		s.Entry = own.New
		content, err = set.OpenNew(own)
	} else {
		s.Entry = others.Old
		content, err = other.OpenOld(others)
	}
	if errors.Is(err, change.ErrNoBase) {
		return s, nil
	} else if content == nil {
		return s, err
	}
	defer content.Close()
	if s.sum, err = content.Sum(); err != nil {
		return s, err
	}
	s.text = "(large or binary, with SHA-256 " + s.sum + ")\n"
	if content.Size > maxDiffed {
		return s, nil
	}
	data, err := content.ReadAll()
	if !slices.Contains(data, 0) {
		s.text = string(data)
	}
	return s, err
}

// describe fills in what one run has changed, without the fixes that it built on.
// So the digest stays the same when the user applies those.
func describe(fix *ledger.Fix, before, after *change.Set) error {
	pairs, digest := map[string][2]*change.Change{}, sha256.New()
	for i, set := range []*change.Set{before, after} {
		for _, c := range set.Changes {
			pair := pairs[c.Path]
			pair[i] = c
			pairs[c.Path] = pair
		}
	}
	for _, path := range slices.Sorted(maps.Keys(pairs)) {
		was, is := pairs[path][0], pairs[path][1]
		old, errOld := sideOf(before, after, was, is)
		now, errNow := sideOf(after, before, is, was)
		if err := errors.Join(errOld, errNow); err != nil {
			return err
		}
		if old.Kind == now.Kind && old.Perm == now.Perm && old.sum == now.sum {
			continue
		}
		fmt.Fprintf(digest, "%q %d %o %s\n", path, now.Kind, now.Perm, now.sum)
		if len(fix.Patch) < maxPatch {
			fix.Patch += udiff.Unified("a/"+path, "b/"+path, old.text, now.text)
		}
		if len(fix.Paths) < maxFixPaths {
			fix.Paths = append(fix.Paths, path)
		}
	}
	fix.Digest = hex.EncodeToString(digest.Sum(nil))
	if len(fix.Patch) > maxPatch {
		fix.Patch = fix.Patch[:maxPatch] + cutMark + "\n"
	}
	return nil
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
	if !errors.Is(err, errTouched) && !errors.Is(err, change.ErrConflict) && !errors.Is(err, change.ErrClash) {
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
		if err = d.withFix(fix, d.named(d.Box).Advance); err != nil {
			return d.reopenIfUnfit(id, err)
		}
		_, err = d.store.Write(ledger.Entry{Landed: id})
	}
	return errors.Join(unlessOvertaken(err), d.sweep())
}

// sweep removes the boxes whose use is over. Work that has not landed stays.
func (d *driver) sweep() error {
	boxes, err := d.home.Boxes(d.home.Policy, d.notify)
	if err != nil {
		return err
	}
	spent := map[string]bool{}
	err = d.store.View(func(a *ledger.Audit) {
		for _, dispatch := range a.Dispatches {
			spent[d.boxName(dispatch.ID)+baseSuffix] = dispatch.Receipt != nil
		}
		for _, f := range a.Findings {
			if f.Fix != nil {
				spent[f.Fix.Box] = f.Fix.Landed
				spent[f.Fix.Box+baseSuffix] = f.Fix.Landed || f.Status != ledger.Fixed && f.Status != ledger.Closed
			}
		}
	})
	for _, b := range boxes {
		if spent[string(b.Name)] && string(b.Name) != d.Box {
			d.remove(b)
		}
	}
	return err
}
