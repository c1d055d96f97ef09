package ledger

import (
	"errors"
	"time"

	"cordon/internal/fault"
)

// Decision is a person's word on a finding, or on all of a class that wait.
type Decision struct {
	ID   string `json:"id"`
	Verb Verb   `json:"verb"` // Accept, Reject or Defer
	Note string `json:"note,omitempty"`
	// Waive, with Accept, lets the finding close without its Reproduce.
	Waive bool `json:"waive,omitempty"`
}

// ErrUnknown is in the chain of the answer to an id that names nothing.
var ErrUnknown = errors.New("the audit has no finding or class")

// Triage records a decision in the current audit of a project's folder. It is
// safe while a loop runs. To repeat a decision does nothing.
func Triage(dir string, d Decision) error {
	s, err := OpenStore(dir)
	if err != nil {
		return err
	}
	defer s.Close()
	_, err = s.Write(Entry{Triage: &d})
	return err
}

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
		result := Result{class.ID, true}
		for _, id := range class.Findings {
			if f := a.Finding(id); f.Status == Reported || f.Status == Deferred && d.Verb != Defer {
				f.decide(d, now)
				result.Repeat = false
			}
		}
		return result, nil
	case f == nil:
		return Result{}, fault.Usage("%w called %q", ErrUnknown, d.ID).Hint("`cordon audit status` lists them")
	case !f.Waits() && (f.Waived || !d.Waive) && (f.Status == d.Verb.Status() || d.Verb == Accept && f.Status == Fixed):
		return Result{f.ID, true}, nil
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
