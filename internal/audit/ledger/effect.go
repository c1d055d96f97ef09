package ledger

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// effect is one line of the file: what an entry changed. Reading takes it as it
// is and asks no rule, so the rules can change and old audits read the same.
type effect struct {
	Time       time.Time        `json:"time"`
	Progress   *progress        `json:"progress,omitempty"`
	Passes     []*Pass          `json:"passes,omitempty"`  // each in whole
	Classes    []classEffect    `json:"classes,omitempty"` // new ones; their members name them
	Dispatches []dispatchEffect `json:"dispatches,omitempty"`
	Findings   []findingEffect  `json:"findings,omitempty"`
}

// progress is what an audit has beside its lists.
type progress struct {
	Planned   bool `json:"planned,omitempty"`
	Cancelled bool `json:"cancelled,omitempty"`
	Idle      int  `json:"idle,omitempty"`
}

func (a *Audit) progress() progress { return progress{a.Planned, a.Cancelled, a.Idle} }

type classEffect struct {
	ID   string `json:"id"`
	Kind string `json:"kind"`
}

// dispatchEffect has each part that is new, and the answer as it now is.
type dispatchEffect struct {
	ID      string    `json:"id"`
	Start   *Envelope `json:"start,omitempty"`
	Launch  *Launch   `json:"launch,omitempty"`
	Receipt *Receipt  `json:"receipt,omitempty"`
	Moved   []string  `json:"moved,omitempty"`
	answer
}

type answer struct {
	Concluded Verb   `json:"concluded,omitempty"`
	Note      string `json:"note,omitempty"`
	Met       bool   `json:"met,omitempty"`
	Logged    bool   `json:"logged,omitempty"`
}

func (d *Dispatch) answer() answer { return answer{d.Concluded, d.Note, d.Met, d.Logged} }

// findingEffect has each part that is new, and the standing as it now is.
type findingEffect struct {
	ID       string `json:"id"`
	Claim    *Claim `json:"claim,omitempty"`
	Pass     string `json:"pass,omitempty"`     // with Claim
	Dispatch string `json:"dispatch,omitempty"` // with Claim
	Fix      *Fix   `json:"fix,omitempty"`
	Steps    []Step `json:"steps,omitempty"`
	standing
}

type standing struct {
	Status       Status       `json:"status"`
	DuplicateOf  string       `json:"duplicate_of,omitempty"`
	Class        string       `json:"class,omitempty"`
	Reopenings   int          `json:"reopenings,omitempty"`
	Escalated    string       `json:"escalated,omitempty"`
	Waived       bool         `json:"waived,omitempty"`
	Insisted     bool         `json:"insisted,omitempty"`
	Landing      bool         `json:"landing,omitempty"`
	Landed       bool         `json:"landed,omitempty"`
	Independence Independence `json:"independence,omitempty"`
}

func (f *Finding) standing() standing {
	s := standing{f.Status, f.DuplicateOf, f.Class, f.Reopenings, f.Escalated, f.Waived, f.Insisted, false, false, f.Independence}
	if f.Fix != nil {
		s.Landing, s.Landed = f.Fix.Landing, f.Fix.Landed
	}
	return s
}

// before is enough of an audit to tell afterwards what the rules have changed.
type before struct {
	progress
	passes     []Pass
	classes    int
	dispatches []Dispatch
	findings   []findingBefore
}

type findingBefore struct {
	standing
	fix   *Fix
	steps int
}

// remember reuses the memory of b.
func (b *before) remember(a *Audit) {
	*b = before{a.progress(), b.passes[:0], len(a.Classes), b.dispatches[:0], b.findings[:0]}
	for _, p := range a.Passes {
		b.passes = append(b.passes, *p)
	}
	for _, d := range a.Dispatches {
		b.dispatches = append(b.dispatches, *d)
	}
	for _, f := range a.Findings {
		b.findings = append(b.findings, findingBefore{f.standing(), f.Fix, len(f.History)})
	}
}

// since returns what has changed in a.
func (b *before) since(a *Audit, now time.Time) effect {
	e := effect{Time: now}
	if a.progress() != b.progress {
		e.Progress = new(a.progress())
	}
	for i, p := range a.Passes {
		if was, old := at(b.passes, i); !old || was.Status != p.Status || was.Skipped != p.Skipped || was.Failures != p.Failures {
			e.Passes = append(e.Passes, p)
		}
	}
	for _, c := range a.Classes[b.classes:] {
		e.Classes = append(e.Classes, classEffect{c.ID, c.Kind})
	}
	for i, d := range a.Dispatches {
		was, old := at(b.dispatches, i)
		x := dispatchEffect{d.ID, nil, ifNew(was.Launch, d.Launch), ifNew(was.Receipt, d.Receipt), d.Moved[len(was.Moved):], d.answer()}
		if !old {
			x.Start = &d.Envelope
		}
		if !old || x.Launch != nil || x.Receipt != nil || len(x.Moved) > 0 || x.answer != was.answer() {
			e.Dispatches = append(e.Dispatches, x)
		}
	}
	for i, f := range a.Findings {
		was, old := at(b.findings, i)
		if old && was == (findingBefore{f.standing(), f.Fix, len(f.History)}) {
			continue
		}
		x := findingEffect{ID: f.ID, Fix: ifNew(was.fix, f.Fix), Steps: f.History[was.steps:], standing: f.standing()}
		if !old {
			x.Claim, x.Pass, x.Dispatch = &f.Claim, f.Pass, f.Dispatch
		}
		e.Findings = append(e.Findings, x)
	}
	return e
}

func at[T any](list []T, i int) (item T, there bool) {
	if i >= len(list) {
		return item, false
	}
	return list[i], true
}

func ifNew[T any](was, is *T) *T {
	if was == is {
		return nil
	}
	return is
}

// absorb adds an effect to the state. It refuses only one that names what is not
// there, and the state is then of no use.
func (a *Audit) absorb(e effect) error {
	if e.Time.IsZero() {
		return errors.New("it has no time")
	}
	if p := e.Progress; p != nil {
		a.Planned, a.Cancelled, a.Idle = p.Planned, p.Cancelled, p.Idle
	}
	for _, p := range e.Passes {
		switch {
		case p == nil:
			return errors.New("a pass is empty")
		case a.Pass(p.ID) != nil:
			*a.Pass(p.ID) = *p
		case p.ID == nextID(passLetter, a.Passes):
			a.Passes = append(a.Passes, p)
		default:
			return misfit(p.ID)
		}
	}
	for _, c := range e.Classes {
		if c.ID != nextID(classLetter, a.Classes) {
			return misfit(c.ID)
		}
		a.Classes = append(a.Classes, &Class{ID: c.ID, Kind: c.Kind})
	}
	for _, x := range e.Dispatches {
		if !a.absorbDispatch(x, e.Time) {
			return misfit(x.ID)
		}
	}
	for _, x := range e.Findings {
		if !a.absorbFinding(x) {
			return misfit(x.ID)
		}
	}
	for _, x := range e.Dispatches {
		if !a.hasTarget(a.Dispatch(x.ID)) {
			return misfit(x.ID)
		}
	}
	return nil
}

func misfit(id string) error { return fmt.Errorf("%.20q does not fit the lines before it", id) }

func (a *Audit) absorbDispatch(x dispatchEffect, now time.Time) bool {
	if x.Start != nil && x.ID == a.NextDispatch() {
		a.Dispatches = append(a.Dispatches, &Dispatch{ID: x.ID, Envelope: *x.Start, Began: now})
	} else if x.Start != nil || a.Dispatch(x.ID) == nil {
		return false
	}
	d := a.Dispatch(x.ID)
	if x.Launch != nil {
		d.Launch = x.Launch
	}
	if x.Receipt != nil {
		d.Receipt = x.Receipt
	}
	d.Moved, d.Concluded, d.Note, d.Met, d.Logged = append(d.Moved, x.Moved...), x.Concluded, x.Note, x.Met, x.Logged
	return true
}

func (a *Audit) hasTarget(d *Dispatch) bool {
	switch d.Role {
	case Auditor:
		return a.Pass(d.Target) != nil
	case Remediator, Verifier:
		return a.Finding(d.Target) != nil
	}
	return d.Concluded != VerbFix
}

func (a *Audit) absorbFinding(x findingEffect) bool {
	if x.Claim != nil && x.Claim.Locator.Line > 0 && x.ID == nextID(findingLetter, a.Findings) {
		a.Findings = append(a.Findings, &Finding{ID: x.ID, Claim: *x.Claim, Pass: x.Pass, Dispatch: x.Dispatch})
	} else if x.Claim != nil || a.Finding(x.ID) == nil {
		return false
	}
	f := a.Finding(x.ID)
	if x.Class != f.Class {
		class := a.Class(x.Class)
		if class == nil {
			return false
		}
		class.Findings = append(class.Findings, f.ID)
	}
	f.Status, f.DuplicateOf, f.Class, f.Reopenings, f.Escalated = x.Status, x.DuplicateOf, x.Class, x.Reopenings, x.Escalated
	f.Waived, f.Insisted, f.Independence, f.History = x.Waived, x.Insisted, x.Independence, append(f.History, x.Steps...)
	if x.Fix != nil {
		f.Fix = x.Fix
	}
	if f.Fix != nil {
		f.Fix.Landing, f.Fix.Landed = x.Landing, x.Landed
	}
	strayStep := func(s Step) bool { return s.Dispatch != "" && a.Dispatch(s.Dispatch) == nil }
	return len(f.History) > 0 && a.Dispatch(f.Dispatch) != nil && !slices.ContainsFunc(x.Steps, strayStep) &&
		(f.Fix != nil && a.Dispatch(f.Fix.Dispatch) != nil || f.Fix == nil && f.Status != Fixed && f.Status != Closed)
}
