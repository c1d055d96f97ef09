package ledger

import (
	"errors"
	"slices"
	"time"

	"cordon/internal/fault"
)

// Decision is a person's word on a finding, or on all of a class that wait.
type Decision struct {
	ID   string
	Verb Verb // Accept, Reject or Defer
	Note string
	// Waive, with Accept, lets the finding close without its Reproduce.
	Waive bool
	// Among, unless it is nil, keeps a decision on a class to these of its findings.
	Among []string
}

// ErrUnknown is in the chain of the answer to an id that names nothing.
var ErrUnknown = errors.New("the audit has no finding or class")

// Status returns what a verb of triage makes of a finding, or "" for another word.
func (v Verb) Status() Status {
	switch v {
	case Accept:
		return Accepted
	case Reject:
		return Rejected
	case Defer:
		return Deferred
	}
	return ""
}

// Covered lists the findings that a decision on a class would change.
func (a *Audit) Covered(d Decision) []string {
	among := map[string]bool{}
	for _, id := range d.Among {
		among[id] = true
	}
	return slices.DeleteFunc(slices.Clone(a.Class(d.ID).Findings), func(id string) bool {
		status := a.Finding(id).Status
		return status != Reported && (status != Deferred || d.Verb == Defer) || d.Among != nil && !among[id]
	})
}

func (a *Audit) triage(d Decision, now time.Time) (Result, error) {
	rule, err := Permit(Person, d.Verb)
	if err != nil {
		return Result{}, fault.Usage("%q is not a decision", d.Verb).Hint("give accept, reject or defer")
	}
	if err := bounded("the note", d.Note, maxText); err != nil {
		return Result{}, err
	}
	if d.Waive && d.Verb != Accept {
		return Result{}, fault.Usage("only accept can set a finding's check aside")
	}
	switch f, class := a.Finding(d.ID), a.Class(d.ID); {
	case class != nil:
		decided := a.Covered(d)
		for _, id := range decided {
			a.Finding(id).decide(d, now)
		}
		return Result{class.ID, len(decided) == 0, decided}, nil
	case f == nil:
		return Result{}, fault.Usage("%w called %q", ErrUnknown, d.ID).Hint("`cordon audit status` lists them")
	case !f.Waits() && (f.Waived || !d.Waive) && (f.Status == d.Verb.Status() || d.Verb == Accept && f.Status == Fixed):
		return Result{ID: f.ID, Repeat: true}, nil
	default:
		if err := rule.admits(f); err != nil && f.Status != d.Verb.Status() {
			return Result{}, err
		}
		f.decide(d, now)
		return Result{ID: f.ID}, nil
	}
}

func (f *Finding) decide(d Decision, now time.Time) {
	to := d.Verb.Status()
	if f.Status == Fixed && to == Accepted {
		to = Fixed // its verifier had refused, and is asked again
	}
	f.Insisted = f.Insisted || f.Status == Obsolete && to == Accepted
	f.Escalated, f.Reopenings, f.DuplicateOf, f.Waived = "", 0, "", f.Waived || d.Waive
	f.move(to, Step{Time: now, By: Person, Note: d.Note})
}
