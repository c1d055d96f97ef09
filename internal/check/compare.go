package check

import (
	"context"
	"slices"
	"strings"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/journal"
	"cordon/internal/text"
)

// compare holds a pass against what the contract gives without the change. It
// returns the results of the runs that this took.
func (r *checking) compare(ctx context.Context, c Contract, result *Result) (ran []Result, err error) {
	if r.RedFirst {
		red, err := r.withoutFix(ctx, c)
		if err != nil {
			return nil, err
		}
		if red.ran {
			ran = append(ran, red.Result)
		}
		if r.demandRed(result, red); result.Verdict != journal.Pass {
			return ran, nil
		}
		if !red.TestsOnly {
			compareCounts(result, red.Check)
			return ran, nil
		}
	}
	if known, ok := r.onBase(c, result.Check); ok {
		compareCounts(result, known)
		return ran, nil
	}
	r.note("check %s: on the base, to compare its tests", c.Name)
	t, err := r.try(ctx, c, nil, nil)
	if err != nil {
		return nil, err
	}
	if !t.ran {
		if result.Tests.Executed() > 0 {
			result.warn(NotCompared+", where it cannot run: %s", t.Reason)
		}
		return ran, nil
	}
	compareCounts(result, t.Check)
	return append(ran, t.Result), nil
}

// onBase returns what is known of a contract on the base. One that has passed on
// some base, and has never shown a test, is taken to have none: it is a build or a linter.
// That is not presumed if it speaks of tests, or if the change edits what it runs.
func (r *checking) onBase(c Contract, now journal.Check) (known journal.Check, ok bool) {
	named := strings.Contains(c.Name+strings.Join(c.Run, " "), "test")
	hasTests, passed := len(now.Runners) > 0 || named || len(r.change.scripts(c)) > 0, false
	for _, e := range slices.Backward(r.earlier) {
		if e.Contract != now.Contract {
			continue
		}
		alone := e.Changes == "" || e.Changes == noChanges()
		if alone && e.Base == now.Base && e.Exit != box.StatusRefused {
			return e.Check, true
		}
		hasTests, passed = hasTests || len(e.Runners) > 0, passed || alone && e.Verdict == journal.Pass
	}
	return known, passed && !hasTests
}

// NotCompared begins the one warning of a pass that says nothing against the change.
const NotCompared = "its tests were not compared with the base"

// noChanges is the digest of a box that holds nothing.
func noChanges() string {
	digest, _ := new(change.Set).Digest() // it has nothing to read
	return digest
}

func compareCounts(result *Result, base journal.Check) {
	switch now, was := result.Tests.Executed(), base.Tests.Executed(); {
	case now == 0 && was > 0:
		result.conclude(journal.Hollow, "it succeeded and executed no test, where the base executes %d", was)
	case now == 0 && len(base.Runners) > 0:
		// The base's tests may not even compile, which is just when they get switched off.
		result.conclude(journal.Hollow, "it succeeded and executed no test, where the base starts %s", base.Runners[0])
	case now < was:
		result.warn("fewer tests ran than on the base: %d, down from %d", now, was)
	}
}

// withoutFix runs a contract on the base with only the change's tests. A new test
// is not on the base, and its absence there would prove nothing, red or green.
func (r *checking) withoutFix(ctx context.Context, c Contract) (trial, error) {
	if r.change.tests == 0 || r.change.tests == r.change.paths {
		r.note("check %s: on the base, where it must fail", c.Name)
		return r.try(ctx, c, nil, nil)
	}
	var tests []*box.Snapshot
	for _, s := range r.Over {
		only, err := s.Only(func(c *change.Change) bool { return ServesTests(c.Path) })
		if err != nil {
			return trial{}, err
		}
		defer only.Close()
		tests = append(tests, only)
	}
	r.note("check %s: on the base with only the change's %s, where it must fail", c.Name, text.Count(r.change.tests, "test file"))
	t, err := r.try(ctx, c, tests, nil)
	t.Changes, t.TestsOnly = Changes(tests...), true
	return t, err
}

func (r *checking) demandRed(result *Result, red trial) {
	where := "on the base"
	if red.TestsOnly {
		where = "on the base with only the change's tests"
	}
	switch {
	case !red.ran:
		result.conclude(journal.Fail, "it was not red first: it cannot run %s (%s)", where, red.Reason)
	case red.Verdict == journal.Pass:
		result.conclude(journal.Fail, "it was not red first: it passes %s too", where)
	case red.Verdict == journal.Hollow:
		result.conclude(journal.Fail, "it was not red first: it executes no test %s", where)
	case r.change.tests < r.change.paths:
	case r.change.addsTests && red.Tests.Failed == 0:
		result.conclude(journal.Fail, "it was not red first: the change is only tests, and the base may fail just for lack of them")
	default:
		result.warn("what turned it green is a change to tests alone")
	}
}
