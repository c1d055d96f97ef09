package journal

import (
	"bytes"
	"os"
	"slices"

	"cordon/internal/fault"
	"cordon/internal/signing"
)

// ForProof is the purpose of a run of `cordon check`.
const ForProof = "check"

// Verdict is what a check came to.
type Verdict string

// The verdicts.
const (
	Pass    Verdict = "pass"
	Fail    Verdict = "fail"
	Hollow  Verdict = "hollow" // it succeeded, and executed no test
	Timeout Verdict = "timeout"
)

// Tests counts a check's tests by outcome.
type Tests struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
}

// Executed is the number of tests that ran to an outcome.
func (t Tests) Executed() int { return t.Passed + t.Failed }

// Check is the result of one check, bound to what it was a check of.
type Check struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason,omitempty"`
	Tests   Tests   `json:"tests"`
	// AtLeast says that Tests is a lower bound, and Runners whose counts it has.
	AtLeast bool     `json:"at_least,omitempty"`
	Runners []string `json:"runners,omitempty"`
	// These are digests. Changes is empty for a run on the base alone.
	Contract string `json:"contract"`
	Base     string `json:"base"`
	Changes  string `json:"changes,omitempty"`
	// Files is the digest that an Apply of all of those changes has, if that is
	// another: unlike Changes, it leaves out the box's commits.
	Files string `json:"files,omitempty"`
	// Outputs are the files that Base leaves out, since cordon's own output went to them.
	Outputs []string `json:"outputs,omitempty"`
	// TestsOnly says that it ran on the base with only the test files of a change.
	TestsOnly bool `json:"tests_only,omitempty"`
	// RedFirst says that it also had to fail without the change.
	RedFirst bool `json:"red_first,omitempty"`
	// AdHoc says that the contract is not one of the configuration's.
	AdHoc bool `json:"ad_hoc,omitempty"`
	// Manual says that a person gave the verdict, and nothing ran.
	Manual     bool     `json:"manual,omitempty"`
	Exit       int      `json:"exit"`
	DurationMS int64    `json:"duration_ms"`
	Warnings   []string `json:"warnings,omitempty"`
}

// Type implements Event.
func (Check) Type() string { return "check" }

// OfChange reports whether the result is of a whole change set, and not one for comparison.
func (c Check) OfChange() bool { return c.Changes != "" && !c.TestsOnly }

// Vouched verifies the log in dir, and returns the records of one type for which
// its seal vouches: none past the seal, and none that was sealed only after a
// crash. They have no Line. A log that fails its check is an error.
func Vouched(dir string, trust signing.Trust, kind string) (records []Record, err error) {
	report, err := VerifyDir(dir, trust)
	if err != nil {
		return nil, err
	}
	if p := report.Problem; p != nil {
		return nil, fault.New("the log fails its check at record %d: %s", p.Record, p.Reason).Hint("see `cordon verify`")
	}
	err = withLog(dir, func(f *os.File, size int64) error {
		var head Head
		for lines := readLines(f, 0, size); head.Records < report.Records; {
			line, err := lines.next()
			if err != nil {
				return err
			}
			l, err := parseLink(line)
			if err != nil || l.prev != head.Hash {
				break
			}
			if head = head.after(line); !bytes.Equal(l.kind, []byte(kind)) && string(l.kind) != (Recover{}).Type() {
				continue
			}
			r, err := Decode(line)
			if err != nil {
				return err
			}
			if e, crashed := r.Event.(Recover); crashed {
				records = slices.DeleteFunc(records, func(old Record) bool { return old.Seq >= r.Seq-e.Unattested })
			} else {
				r.Line, records = nil, append(records, r)
			}
		}
		if head.Hash != report.Head {
			return fault.New("the log changed while it was being read")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}
