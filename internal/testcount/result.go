// Package testcount reads how many tests a command really ran, from its output
// and its JUnit reports, and finds the tests that a change deletes or skips.
//
// It does no I/O of its own. Everything it reads was written by the code under
// test, which can forge it: memory and time are bounded, truth is not promised.
package testcount

import "slices"

// Counts are tests by outcome. Errors count as failed; pending, ignored and
// expected-to-fail tests count as skipped; tests filtered out do not count.
type Counts struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
}

// maxCount is where every count stops, so that no sum overflows.
const maxCount = 1_000_000_000

// Executed is the number of tests that ran to a verdict.
func (c Counts) Executed() int { return c.Passed + c.Failed }

func (c *Counts) add(o Counts) {
	c.Passed = min(c.Passed+o.Passed, maxCount)
	c.Failed = min(c.Failed+o.Failed, maxCount)
	c.Skipped = min(c.Skipped+o.Skipped, maxCount)
}

// Result is what a command's output, or its reports, say about its tests.
type Result struct {
	Counts
	// Runners names the runners recognised, sorted. None means that nothing
	// looked like a test run.
	Runners []string
	// AtLeast says that the counts are a lower bound, as when plain go test
	// names packages and not tests. Otherwise they are exact.
	AtLeast bool

	// presumed is how many of Passed stand for a Go package or a Gradle task
	// that succeeded without naming a test.
	presumed int
}

// Add sums the result of other tests into r, such as one more report.
func (r *Result) Add(o Result) {
	r.add(o.Counts)
	r.presumed = min(r.presumed+o.presumed, maxCount)
	r.AtLeast = r.AtLeast || o.AtLeast
	r.Runners = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Runners, o.Runners))))
}

// WithReports joins r, read from a command's output, with the sum of the
// reports that the same run wrote. Both may describe the same tests, so the
// fuller account is taken and nothing is counted twice.
func (r Result) WithReports(reports Result) Result {
	if len(reports.Runners) == 0 {
		return r
	}
	r.Passed, r.presumed = r.Passed-r.presumed, 0
	out := reports
	if r.Executed() > reports.Executed() || r.Executed() == reports.Executed() && r.Skipped > reports.Skipped {
		out = r
	}
	out.Failed = max(r.Failed, reports.Failed)
	out.Add(Result{Runners: slices.Concat(r.Runners, reports.Runners)})
	return out
}

// Hollow reports whether argv, which succeeded with Env set, was a test run
// that executed no test. A command that is no test runner and ran none is not
// hollow.
func (r Result) Hollow(argv []string) bool {
	if IsRunner(argv) && program(argv[0]) == "go" && !slices.Contains(argv, "-v=false") {
		// Env made it name every test, so a bare "ok" is a TestMain that ran none.
		return r.Executed() == r.presumed
	}
	return r.Executed() == 0 && (len(r.Runners) > 0 || IsRunner(argv))
}
