package work

import (
	"context"
	"errors"
	"slices"
	"strings"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/check"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/policy"
)

// judge holds what is pending to all that the route demands, and logs the
// attempt. With trouble, which is what went wrong in the round, it cannot pass.
func (d drive) judge(ctx context.Context, trouble string) (done bool, err error) {
	snap, err := d.box.Snapshot()
	if err != nil {
		return false, err
	}
	defer snap.Close()
	attempt := journal.Work{Step: stepAttempt, Round: d.round, Verdict: failed, Contract: d.Contract}
	objection := "Nothing has changed in the project since the work began.\nFiles that git ignores do not count, and neither does anything that you print."
	if len(snap.Set.Changes) > 0 && snap.FilesDigest != d.held {
		attempt.Changes, attempt.Files = snap.Digest, snap.FilesDigest
		if objection, err = d.object(ctx, snap, &attempt, trouble == ""); err != nil {
			return false, err
		}
	}
	if attempt.Text = strings.TrimSpace(trouble + "\n\n" + objection); attempt.Text == "" {
		attempt.Verdict = passed
	} else {
		attempt.NeverRed = false
		d.Progress("not proven: " + firstLine(attempt.Text))
	}
	return attempt.Verdict == passed, d.record(attempt)
}

// object returns what stands against a change, in words for its builder. A change
// that is not finished is only checked.
func (d drive) object(ctx context.Context, snap *box.Snapshot, attempt *journal.Work, finished bool) (string, error) {
	if slices.ContainsFunc(snap.Set.Changes, func(c *change.Change) bool { return strings.EqualFold(c.Path, policy.ProjectFile) }) {
		return "The change touches " + policy.ProjectFile + ", which holds the frozen checks. Put that file back as it was.", nil
	}
	if err := d.raiseAloud(d.Routes.of(snap.Set.Changes)); err != nil {
		return "", err
	}
	switch {
	case d.route == policy.RouteDirect:
		return "", nil
	case d.Contract == "":
		return "", &block{"the " + string(d.route) + " route needs checks (" + d.why + "); add one, cancel the work and begin anew", true}
	}
	proof, err := d.prove(ctx, snap)
	if errors.Is(err, change.ErrConflict) {
		return "", &block{err.Error() + "; " + fault.HintOf(err), true}
	}
	if attempt.Base = proof.base; err != nil || proof.objection != "" || !finished {
		return proof.objection, err
	}
	if d.route == policy.RouteSplit && d.plan == nil {
		return "The work now has to be split: " + d.why + ".", nil
	}
	if err := d.weighPass(ctx, snap, attempt); err != nil {
		return "", err
	}
	if d.route.AtLeast(policy.RouteReviewed) {
		if objection, err := d.review(ctx, snap, *attempt); objection != "" || err != nil {
			return objection, err
		}
	}
	if len(proof.unattested) > 0 {
		return "", &block{"a person has to confirm a manual check: cordon check" + d.box.Name.Flag() + " --attest " + strings.Join(proof.unattested, " "), true}
	}
	return "", nil
}

// Complete ends verified work. The caller holds the box's Lock.
func (w *Work) Complete() error {
	switch w.state {
	case Complete:
		return w.unchanged(w.box.Policy)
	case Verified:
		return w.finish(w.box.Policy)
	}
	return fault.New("the work is %s, and only verified work can be completed", w.state.Words()).Hint("see `cordon work status%s`", w.box.Name.Flag())
}

// finish completes work whose last attempt has passed, if that is still of what
// the box and the project hold. Otherwise the work is blocked.
func (w *Work) finish(p *policy.Policy) error {
	why, err := w.staleness(p)
	switch {
	case err != nil:
		return err
	case why != "":
		return w.become(Blocked, why)
	}
	return w.record(journal.Work{Step: stepState, State: string(Complete), Contract: w.Contract, Base: w.judged.Base, Changes: w.judged.Changes})
}

func (w *Work) unchanged(p *policy.Policy) error {
	why, err := w.staleness(p)
	if why != "" {
		return fault.New("the work was complete, but %s", why).Hint("to prove what is pending now: cordon check%s", w.box.Name.Flag())
	}
	return err
}

// staleness says which digest of the last attempt no longer holds, if any.
func (w *Work) staleness(p *policy.Policy) (why string, err error) {
	contracts, err := w.contracts(p)
	if w.route != policy.RouteDirect && err != nil {
		return "the checks have changed since the pass", nil
	}
	snap, err := w.box.Snapshot()
	if err != nil {
		return "", err
	}
	defer snap.Close()
	if snap.Digest != w.judged.Changes {
		return "the pending changes are no longer those that passed", nil
	} else if w.route == policy.RouteDirect {
		return "", nil
	}
	switch standing, err := check.Stand(w.box, contracts, check.Changes(snap)); {
	case err != nil:
		return "", err
	case standing.Base != w.judged.Base:
		return "the project has changed since the pass", nil
	case !standing.Verified():
		return "a check has been run again, and has not passed", nil
	}
	return "", nil
}

func firstLine(s string) string {
	line, _, _ := strings.Cut(s, "\n")
	return line
}
