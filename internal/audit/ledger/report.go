package ledger

import (
	"cmp"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/text"
)

// Report is one call of `cordon report`.
type Report struct {
	Verb    Verb     `json:"verb"`
	Title   string   `json:"title,omitempty"` // of a pass
	Paths   []string `json:"paths,omitempty"`
	Claim   *Claim   `json:"claim,omitempty"`
	Target  string   `json:"target,omitempty"`
	Verdict Status   `json:"verdict,omitempty"`
	// Text is what was skipped, or the reason for a fix, dispute, verdict or refusal.
	Text string `json:"text,omitempty"`
}

// The limits on what agents report. Sizes are in bytes.
const (
	maxPasses   = 500
	MaxFindings = 20_000
	maxTitle    = 300
	maxQuote    = 2000
	maxPaths    = 6000
	maxText     = 8000
	maxCommand  = 2000
)

// Check refuses a report that is incomplete or too large, whoever sends it.
func (r Report) Check() error {
	switch c := r.Claim; {
	case r.Verb == VerbPass && len(r.Paths) == 0:
		return fault.Usage("a pass needs at least one path")
	case r.Verb == VerbPass:
		return cmp.Or(needed("--title", r.Title, maxTitle), bounded("the list of paths, which may name directories,", strings.Join(r.Paths, " "), maxPaths))
	case r.Verb == VerbFinding && (c == nil || c.Locator.Path == ""):
		return fault.Usage("a finding needs --at PATH:LINE")
	case r.Verb == VerbFinding && c.Severity.Rank() < 0:
		return fault.Usage("%q is not a severity", c.Severity).Hint("give --severity critical, major, minor or info")
	case r.Verb == VerbFinding:
		return cmp.Or(needed("--title", c.Title, maxTitle), needed("--quote", c.Quote, maxQuote),
			bounded("--body", c.Body, maxText), bounded("--kind", c.Kind, maxTitle), bounded("--reproduce", c.Reproduce, maxCommand))
	case r.Verb == VerbVerdict && r.Verdict != Closed && r.Verdict != Reopened:
		return fault.Usage("%q is not a verdict", r.Verdict).Hint("give closed or reopened")
	case r.Verb == VerbRefusal:
		return needed("the reason", r.Text, maxText)
	}
	return bounded("the text", r.Text, maxText)
}

func needed(what, value string, limit int) error {
	if strings.TrimSpace(value) == "" {
		return fault.Usage("%s is missing or empty", what)
	}
	return bounded(what, value, limit)
}

func bounded(what, value string, limit int) error {
	switch {
	case len(value) > limit:
		return fault.Usage("%s is %d bytes long, and the limit is %d", what, len(value), limit)
	case strings.Contains(value, "\x00"):
		return fault.Usage("%s holds a NUL byte", what)
	}
	return nil
}

// report checks role, verb, target and status, in that order.
func (a *Audit) report(d *Dispatch, e Entry) (Result, error) {
	r, step := *e.Report, Step{Time: e.time, By: d.Role, Dispatch: d.ID, Note: e.Report.Text}
	rule, err := Permit(d.Role, r.Verb)
	if err = cmp.Or(err, r.Check()); err != nil {
		return Result{}, err
	}
	f := a.Finding(d.Target)
	switch {
	case r.Verb == VerbPass:
		return a.plan(d, r)
	case r.Verb == VerbFinding && len(a.Findings) >= MaxFindings:
		return Result{}, fault.New("an audit holds at most %s", text.Count(MaxFindings, "finding"))
	case r.Verb == VerbFinding:
		step.Note = ""
		filed, added := a.file(*r.Claim, d, step)
		if added {
			d.moves(filed.ID)
		}
		return Result{ID: filed.ID, Repeat: !added}, nil
	case rule.From != nil && a.Finding(r.Target) != f:
		return Result{}, fault.New("this run is for %s, and may not report on %q", d.Target, r.Target)
	case d.Concluded == r.Verb && d.Note == r.Text && (r.Verb != VerbVerdict || f.Status == r.Verdict):
		return Result{ID: d.Target, Repeat: true}, nil
	case d.Concluded != "":
		return Result{}, fault.New("this run has already given its answer, with %q", d.Concluded)
	case rule.From != nil:
		if err := rule.admits(f); err != nil {
			return Result{}, err
		}
	}
	if r.Verb == VerbVerdict && r.Verdict == Closed && f.NeedsProof() && (f.Fix.Proof == nil || !f.Fix.Proof.RedBefore || !f.Fix.Proof.GreenAfter) {
		return Result{}, fault.New("%s closes only if its check fails before the fix and passes after it", f.ID)
	}
	a.conclude(d, r, step)
	return Result{ID: d.Target}, nil
}

func (a *Audit) plan(d *Dispatch, r Report) (Result, error) {
	for _, old := range a.Passes {
		if old.Title == r.Title && slices.Equal(old.Paths, r.Paths) {
			return Result{ID: old.ID, Repeat: true}, nil
		}
	}
	if len(a.Passes) >= maxPasses {
		return Result{}, fault.New("an audit holds at most %d passes", maxPasses)
	}
	id := a.addPass(r.Title, r.Paths)
	d.moves(id)
	return Result{ID: id}, nil
}

func (a *Audit) addPass(title string, paths []string) string {
	p := &Pass{ID: nextID(passLetter, a.Passes), Title: title, Paths: paths, Status: Open}
	a.Passes = append(a.Passes, p)
	return p.ID
}

// conclude takes a run's answer to its charter.
func (a *Audit) conclude(d *Dispatch, r Report, step Step) {
	d.Concluded, d.Note = r.Verb, r.Text
	switch pass, f := a.Pass(d.Target), a.Finding(d.Target); {
	case r.Verb == VerbCoverage:
		pass.Status, pass.Skipped = Covered, r.Text
	case r.Verb == VerbDispute:
		f.move(Disputed, step)
		f.Escalated = "its remediator disputes it"
	case r.Verb == VerbVerdict && r.Verdict == Closed:
		f.move(Closed, step)
		f.Independence = d.Independence
	case r.Verb == VerbVerdict:
		f.reopen(step)
		f.Independence = d.Independence
	case r.Verb == VerbRefusal && pass != nil:
		pass.Status, pass.Skipped = Refused, r.Text
	case r.Verb == VerbRefusal && f != nil && (f.NeedsFix() || f.Status == Fixed):
		f.move(f.Status, step)
		f.Escalated = "its " + string(d.Role) + " refused the task"
	default:
		return // a fix counts once its run has ended well
	}
	d.moves(d.Target)
}
