// Package results is what is made of an audit for others to read: one finding
// in detail, and the whole as JSON, SARIF and Markdown.
package results

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"cordon/internal/audit/ledger"
	"cordon/internal/text"
)

// Generator names the maker of an export, near its start.
const Generator = "cordon audit"

// Advice is said wherever conclusions are shown.
const Advice = "These conclusions are advice from AI agents, not proof. Agents miss bugs, and text in the repository can mislead them."

const (
	version      = 1
	maxUnplanned = 200
)

// Report is a whole audit. Any text that an agent or the repository supplied is
// as they gave it.
type Report struct {
	Generator string             `json:"generator"`
	Version   int                `json:"version"`
	Advice    string             `json:"advice"`
	Audit     ledger.Header      `json:"audit"`
	Phase     ledger.Phase       `json:"phase"`
	Spent     ledger.Spent       `json:"spent"`
	Coverage  Coverage           `json:"coverage"`
	Findings  []Finding          `json:"findings"`
	Classes   []*ledger.Class    `json:"classes"`
	Runs      []*ledger.Dispatch `json:"dispatches"`
}

// Coverage is what the auditors were given, and what they say they left out.
type Coverage struct {
	Passes []*ledger.Pass `json:"passes"`
	// Files counts those of the commit, and Unplanned those that are in no pass.
	Files     int `json:"files"`
	Unplanned int `json:"unplanned"`
	// UnplannedPaths are the first of the latter.
	UnplannedPaths []string `json:"unplanned_paths"`
	// Unknown says why the files could not be counted.
	Unknown string `json:"unknown,omitempty"`
}

// Finding is a finding with what the rest of the audit and the project say of it.
type Finding struct {
	ledger.Finding
	Drift       ledger.Drift `json:"drift"`
	Fingerprint string       `json:"fingerprint,omitempty"` // only in a Report
	Duplicates  []string     `json:"duplicates"`
	Verdicts    []Verdict    `json:"verdicts"`
}

// Verdict is one verifier's word on a fix.
type Verdict struct {
	Dispatch     string              `json:"dispatch"`
	Status       ledger.Status       `json:"status"`
	Agent        ledger.Agent        `json:"agent"`
	Independence ledger.Independence `json:"independence"`
}

// New makes the report of an audit of a project.
func New(a *ledger.Audit, p *Project) *Report {
	r := &Report{
		Generator: Generator, Version: version, Advice: Advice, Audit: a.Header, Spent: a.Spent(), Coverage: coverageOf(a, p),
		Findings: []Finding{}, Classes: append([]*ledger.Class{}, a.Classes...), Runs: append([]*ledger.Dispatch{}, a.Dispatches...),
	}
	r.Phase, _ = a.Next(ledger.MaxFindings + 1)
	duplicates, prints := duplicatesOf(a), fingerprinter{}
	for i, drift := range ledger.Drifts(p.Root, a.Findings) {
		f := describe(a, a.Findings[i], drift, duplicates)
		f.Fingerprint = prints.next(f.Claim)
		r.Findings = append(r.Findings, f)
	}
	return r
}

func duplicatesOf(a *ledger.Audit) map[string][]string {
	of := map[string][]string{}
	for _, f := range a.Findings {
		if f.DuplicateOf != "" {
			of[f.DuplicateOf] = append(of[f.DuplicateOf], f.ID)
		}
	}
	return of
}

func describe(a *ledger.Audit, f *ledger.Finding, drift ledger.Drift, duplicates map[string][]string) Finding {
	out := Finding{Finding: *f, Drift: drift, Duplicates: append([]string{}, duplicates[f.ID]...), Verdicts: []Verdict{}}
	for _, step := range f.History {
		if d := a.Dispatch(step.Dispatch); step.By == ledger.Verifier && d != nil && d.Concluded == ledger.VerbVerdict {
			out.Verdicts = append(out.Verdicts, Verdict{d.ID, step.Status, d.Agent, d.Independence})
		}
	}
	return out
}

func coverageOf(a *ledger.Audit, p *Project) Coverage {
	c, planned := Coverage{Passes: append([]*ledger.Pass{}, a.Passes...), UnplannedPaths: []string{}}, map[string]bool{}
	for _, pass := range a.Passes {
		for _, name := range pass.Paths {
			planned[path.Clean(name)] = true
		}
	}
	files, err := p.files(a.Commit)
	if err != nil {
		c.Unknown = err.Error()
	}
	for _, file := range files {
		name := file
		for !planned[name] && name != path.Dir(name) {
			name = path.Dir(name)
		}
		if c.Files++; planned[name] {
			continue
		}
		if c.Unplanned++; c.Unplanned <= maxUnplanned {
			c.UnplannedPaths = append(c.UnplannedPaths, file)
		}
	}
	return c
}

// ByUrgency returns the findings with those that were set aside last, and
// otherwise the gravest first.
func (r *Report) ByUrgency() []*Finding {
	rank := func(f *Finding) int {
		switch f.Status {
		case ledger.Duplicate, ledger.Rejected, ledger.Obsolete:
			return 1
		}
		return 0
	}
	sorted := make([]*Finding, len(r.Findings))
	for i := range r.Findings {
		sorted[i] = &r.Findings[i]
	}
	slices.SortStableFunc(sorted, func(x, y *Finding) int { return cmp.Or(rank(x)-rank(y), x.Severity.Rank()-y.Severity.Rank()) })
	return sorted
}

// Tally is the number of findings with one status.
type Tally struct {
	Status ledger.Status
	Count  int
}

// Tallies counts the statuses that occur, in the order of a finding's life.
func (r *Report) Tallies() (tallies []Tally) {
	counts := map[ledger.Status]int{}
	for i := range r.Findings {
		counts[r.Findings[i].Status]++
	}
	for _, status := range ledger.Statuses() {
		if counts[status] > 0 {
			tallies = append(tallies, Tally{status, counts[status]})
		}
	}
	return tallies
}

// Progress says whether the audit is complete.
func (r *Report) Progress() string {
	switch r.Phase {
	case ledger.Done:
		return "The audit has finished."
	case ledger.Cancelled:
		return "The audit was cancelled."
	}
	return "The audit has not finished. Next: " + string(r.Phase) + "."
}

// Summary counts passes and files.
func (c Coverage) Summary() string {
	whole := 0
	for _, p := range c.Passes {
		if p.Status == ledger.Covered && p.Skipped == "" {
			whole++
		}
	}
	passes := fmt.Sprintf("Passes covered in full, by their auditors' own account: %d of %d.", whole, len(c.Passes))
	if c.Unknown != "" {
		return passes + " The commit cannot be read, so the files in no pass are not known."
	}
	return fmt.Sprintf("%s Files in no pass: %d of %d.", passes, c.Unplanned, c.Files)
}

// MoreUnplanned says how many files UnplannedPaths leaves out, if any.
func (c Coverage) MoreUnplanned() string {
	if more := c.Unplanned - len(c.UnplannedPaths); more > 0 {
		return "and " + text.Count(more, "more file")
	}
	return ""
}
