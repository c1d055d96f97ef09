package cli

import (
	"fmt"
	"io"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/check"
	"cordon/internal/commits"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/page"
	"cordon/internal/policy"
	"cordon/internal/text"
	"cordon/internal/timeline"
)

// What status, apply, review and export say and demand of a box's checks.

type standingJSON struct {
	Verified bool        `json:"verified"`
	Checks   []entryJSON `json:"checks"`
}

type entryJSON struct {
	Name    string      `json:"name"`
	State   check.State `json:"state"`
	Stale   bool        `json:"stale"`
	Because string      `json:"stale_because,omitempty"`
	Counts  bool        `json:"counts"`
	*check.Logged
}

// standingOf is for a set of all that is pending, without ignored paths.
func standingOf(b *box.Box, set *change.Set, work commits.Work) (check.Standing, error) {
	contracts, err := check.Configured(b.Policy)
	if err != nil {
		return check.Standing{}, err
	}
	digest, err := set.Digest(work.Identity())
	if !set.Settled() || !set.Stable() {
		digest, err = "in motion", nil
	}
	if err != nil {
		return check.Standing{}, err
	}
	return check.Stand(b, contracts, digest)
}

func (a *app) standingNow() (check.Standing, error) {
	b, set, busy, err := a.readChanges(nil, false)
	if err != nil {
		return check.Standing{}, err
	}
	defer set.Close()
	work, err := readWork(b, busy)
	if err != nil {
		return check.Standing{}, err
	}
	return standingOf(b, set, work)
}

// shownStanding is empty for a box that has had no check, or whose results cannot be
// believed. whole is as for standingOf, or nil if the caller has no such set.
func (a *app) shownStanding(b *box.Box, whole *change.Set, work commits.Work) (s check.Standing) {
	var err error
	switch {
	case !check.Any(b):
	case whole != nil:
		s, err = standingOf(b, whole, work)
	default:
		s, err = a.standingNow()
	}
	if err != nil {
		a.notef("no result of a check counts: %v", err)
	}
	if a.toldBroken { // the contracts are not known
		return check.Standing{}
	}
	return s
}

func describeStanding(s check.Standing) standingJSON {
	j := standingJSON{s.Verified(), []entryJSON{}}
	for _, e := range s.Checks {
		j.Checks = append(j.Checks, entryJSON{e.Name, e.State, e.State == check.Stale, e.Because, e.Counts, e.Last})
	}
	return j
}

// entryWords returns a word for where a check stands, and the rest.
func entryWords(e check.Entry) (word, detail string) {
	switch {
	case e.State == check.NotRun && e.Manual:
		return "waiting", "no person has attested it"
	case e.State == check.NotRun:
		return "not run", "it has no result"
	case e.State == check.Stale:
		return "stale", fmt.Sprintf("%s; its verdict was %s", e.Because, e.Last.Verdict)
	case !e.Counts:
		return string(e.Last.Verdict), resultDetail(e.Last.Check) + "; not one of the project's checks"
	}
	return string(e.Last.Verdict), resultDetail(e.Last.Check)
}

func printStanding(out io.Writer, s check.Standing) {
	switch {
	case s.Past():
		return
	case s.Verified():
		fmt.Fprintln(out, "checks: verified")
	case len(s.Checks) > 0:
		fmt.Fprintln(out, "checks: not verified")
	}
	for _, e := range s.Checks {
		word, detail := entryWords(e)
		fmt.Fprintln(out, text.Escape(fmt.Sprintf("  %-8s  %s  (%s)", word, e.Name, detail)))
		if e.State == check.Fresh {
			for _, warning := range e.Last.Warnings {
				fmt.Fprintln(out, text.Escape(fmt.Sprintf("  %-8s  %s", "warning", warning)))
			}
		}
	}
}

func (a *app) pageChecks(b *box.Box) page.Checks {
	s := a.shownStanding(b, nil, commits.Work{})
	shown := page.Checks{Verified: s.Verified(), Past: s.Past()}
	for _, e := range s.Checks {
		row := page.Check{Name: e.Name, Bad: !e.Passes()}
		if row.Word, row.Detail = entryWords(e); e.Last != nil {
			row.Subject, row.Warnings = fmt.Sprintf("contract %.12s, on %s", e.Last.Contract, timeline.Subject(e.Last.Check)), e.Last.Warnings
			if shown.Past {
				row.Word, row.Detail, row.Bad = string(e.Last.Verdict), resultDetail(e.Last.Check), e.Last.Verdict != journal.Pass
			}
		}
		shown.Rows = append(shown.Rows, row)
	}
	return shown
}

// clearVerified returns nil unless a flag or the policy demands a fresh pass that a plan lacks.
func (a *app) clearVerified(b *box.Box, plan *commits.Plan, work commits.Work, byFlag bool) error {
	if !byFlag && (!policy.On(b.Policy.Config.Apply.Verified) || plan.Empty()) {
		return nil
	}
	err := check.ClearApply(b, plan, work, a.inBox(b))
	if err == nil {
		return nil
	}
	hint := fault.HintOf(err)
	if !byFlag {
		hint += "\nthe policy demands that, with apply.verified"
	}
	return fault.New("%v; nothing was applied", err).Hint("%s", hint)
}

// verifiedBeforeReview spares the user a review that the policy would not let end in an apply.
func (a *app) verifiedBeforeReview(b *box.Box) error {
	if !policy.On(b.Policy.Config.Apply.Verified) {
		return nil
	}
	standing, err := a.standingNow()
	if err != nil {
		return err
	}
	return standing.Demand(a.inBox(b))
}
