// Package ledger is the state of an audit: its passes, findings and
// dispatches, the rules by which they change, and the file that holds them.
//
// A project's folder holds N.jsonl for its Nth audit; the highest is the
// current one. The first line is a [Header]. A writer locks the file, reads what
// others have added, puts its [Entry] to the rules, and appends one line with
// what that changed. The state is what those lines add up to. A line with no end
// is from a writer that died, and does not count.
//
// Titles, bodies, quotes, paths, reasons and patches come from agents and from
// the repository. Escape them wherever they are shown.
package ledger

import (
	"strconv"
	"strings"
	"time"
)

// Header says what an audit is of.
type Header struct {
	Version int       `json:"version"`
	Number  int       `json:"number"` // 1 for a project's first audit
	Commit  string    `json:"commit"`
	Box     string    `json:"box"`             // where verified fixes wait, and whose log has the dispatches
	Focus   string    `json:"focus,omitempty"` // the operator's own words for the planner and the auditors
	Began   time.Time `json:"began"`
}

// Audit is the state at one moment. Its lists are in order of arrival. Only a
// [Store] changes it.
type Audit struct {
	Header
	Planned    bool
	Cancelled  bool
	Passes     []*Pass
	Findings   []*Finding
	Classes    []*Class
	Dispatches []*Dispatch
	// Idle counts the latest runs that recorded nothing, since the last stop.
	Idle int

	index index
}

// Pass is one concern over a set of files.
type Pass struct {
	ID     string    `json:"id"`
	Title  string    `json:"title"`
	Paths  []string  `json:"paths"`
	Status PassState `json:"status,omitempty"`
	// Skipped is what its auditor did not cover, or why it was not done.
	Skipped  string `json:"skipped,omitempty"`
	Failures int    `json:"failures,omitempty"` // runs that left it open
}

// PassState is how far a pass has come.
type PassState string

// The states of a pass.
const (
	Open      PassState = "open"
	Covered   PassState = "covered"   // its auditor said what it did not cover
	Unstated  PassState = "unstated"  // its auditor filed findings and ended without saying so
	Refused   PassState = "refused"   // its auditor would not do it
	Abandoned PassState = "abandoned" // too many runs left it open
)

// Class is three or more findings of one kind. A person can triage it as one.
type Class struct {
	ID       string   `json:"id"`
	Kind     string   `json:"kind"`
	Findings []string `json:"findings"`
}

// The letters that start each sort of id.
const (
	findingLetter  = "F"
	passLetter     = "P"
	classLetter    = "C"
	dispatchLetter = "D"
)

func nextID[T any](letter string, list []T) string {
	digits := strconv.Itoa(len(list) + 1)
	return letter + "-" + strings.Repeat("0", max(0, 4-len(digits))) + digits
}

// lookUp takes F-0007 also as f-7 and F7.
func lookUp[T any](letter string, list []*T, id string) *T {
	digits, found := strings.CutPrefix(strings.ToUpper(strings.TrimSpace(id)), letter)
	n, err := strconv.ParseUint(strings.TrimPrefix(digits, "-"), 10, 31)
	if !found || err != nil || n < 1 || int(n) > len(list) {
		return nil
	}
	return list[n-1]
}

// Finding returns the finding with that id, or nil.
func (a *Audit) Finding(id string) *Finding { return lookUp(findingLetter, a.Findings, id) }

// Pass returns the pass with that id, or nil.
func (a *Audit) Pass(id string) *Pass { return lookUp(passLetter, a.Passes, id) }

// Class returns the class with that id, or nil.
func (a *Audit) Class(id string) *Class { return lookUp(classLetter, a.Classes, id) }

// Dispatch returns the dispatch with that id, or nil.
func (a *Audit) Dispatch(id string) *Dispatch { return lookUp(dispatchLetter, a.Dispatches, id) }

// NextDispatch returns the id that the next dispatch will get.
func (a *Audit) NextDispatch() string { return nextID(dispatchLetter, a.Dispatches) }

// Waiting lists the findings that need a person.
func (a *Audit) Waiting() (waiting []*Finding) {
	for _, f := range a.Findings {
		if f.Waits() {
			waiting = append(waiting, f)
		}
	}
	return waiting
}

// Spent is what an audit's runs have used.
type Spent struct {
	Runs   int   `json:"runs"`
	TimeMS int64 `json:"time_ms"` // the sum over runs, also of those that overlapped
	Tokens int64 `json:"tokens"`  // where known
}

// Spent adds up all dispatches.
func (a *Audit) Spent() Spent {
	s := Spent{Runs: len(a.Dispatches)}
	for _, d := range a.Dispatches {
		if d.Receipt != nil {
			s.TimeMS += d.Receipt.DurationMS
			s.Tokens += d.Receipt.Tokens
		}
	}
	return s
}
