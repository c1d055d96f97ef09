package work

import (
	"cmp"
	"context"
	"slices"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/check"
	"cordon/internal/journal"
	"cordon/internal/policy"
)

// weighPass asks what a strict pass has shown. It marks one of checks that were
// never red, and sends to review one that an edit to the tests has brought about.
// Red-first has demanded more than that already.
func (d drive) weighPass(ctx context.Context, snap *box.Snapshot, attempt *journal.Work) error {
	contracts, err := d.contracts(d.box.Policy)
	commands := slices.DeleteFunc(contracts, func(c check.Contract) bool { return c.Manual })
	if err != nil || d.RedFirst || len(commands) == 0 {
		return err
	}
	red, err := d.redBefore(commands, attempt.Base)
	if attempt.NeverRed = len(red) == 0; err != nil || attempt.NeverRed || d.AllowWarnings || d.route.AtLeast(policy.RouteReviewed) {
		return err
	}
	if owed, err := d.owedToTests(ctx, snap, red); !owed || err != nil {
		return err
	}
	return d.raiseAloud(policy.RouteReviewed, "the checks pass only because the change edits their tests")
}

// redBefore returns the contracts that the log shows to fail on what the work began with.
func (w *Work) redBefore(contracts []check.Contract, base string) ([]check.Contract, error) {
	history, err := check.History(w.box)
	nothing, _ := new(change.Set).Digest() // it has nothing to read
	return slices.DeleteFunc(contracts, func(c check.Contract) bool {
		digest := c.Digest()
		return !slices.ContainsFunc(history, func(r check.Logged) bool {
			return r.Contract == digest && r.Base == base && !r.TestsOnly && (r.Verdict == journal.Fail || r.Verdict == journal.Timeout) &&
				cmp.Or(r.Files, r.Changes, nothing) == cmp.Or(w.held, nothing)
		})
	}), err
}

// owedToTests reports whether a change edits the project's tests, and checks that
// were red stay so with the tests as they were.
func (d drive) owedToTests(ctx context.Context, snap *box.Snapshot, red []check.Contract) (bool, error) {
	if !slices.ContainsFunc(snap.Set.Changes, func(c *change.Change) bool { return c.Status != change.Added && check.ServesTests(c.Path) }) {
		return false, nil
	}
	rest, err := snap.Only(func(c *change.Change) bool { return !check.ServesTests(c.Path) })
	if err != nil {
		return false, err
	}
	defer rest.Close()
	if len(rest.Set.Changes) == 0 {
		return true, nil
	}
	d.Progress("the change edits tests, so what failed is also checked with the tests as they were")
	results, err := check.Run(ctx, check.Request{Box: d.box, Contracts: red, Over: []*box.Snapshot{rest}})
	return !check.Passed(results), err
}
