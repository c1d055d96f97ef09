package ledger

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"cordon/internal/fault"
)

// Entry asks for one change. One of the fields after Dispatch says which.
type Entry struct {
	// Dispatch is the run that a Launch, a Report or a Receipt belongs to.
	Dispatch string

	Start   *Envelope
	Launch  *Launch
	Report  *Report
	Receipt *Receipt
	Fix     *Fix // only with the Receipt of a remediator
	Triage  *Decision
	// Obsolete, Landing and Landed name a finding, and so does Unfit, for a fix
	// that can no longer be verified or land.
	Obsolete, Landing, Landed, Unfit string
	Why                              string // with Unfit
	// Retract, with Landing, says that the move could not begin after all.
	Retract bool
	// Logged says that the box's log has the receipt of Dispatch.
	Logged bool
	// Whole ends the planning without a planner: if there is no pass, all is one.
	Whole bool
	// Stalled says that the operator was told of runs that recorded nothing.
	Stalled bool
	Cancel  bool

	time time.Time
}

// Result is what an entry did.
type Result struct {
	// ID is that of the pass, finding, class or dispatch that it added or changed.
	ID string
	// Repeat says that the state already said so, and nothing was written.
	Repeat bool
	// Decided lists the findings that a decision on a class has changed.
	Decided []string
}

// ErrCancelled is in the chain of the answer to a change of a cancelled audit.
var ErrCancelled = errors.New("the audit was cancelled")

// maxPassFailures is how many runs may leave a pass open.
const maxPassFailures = 4

// apply checks an entry against the rules, and then carries it out. With an
// error it has changed nothing.
func (a *Audit) apply(e Entry) (Result, error) {
	d, step := a.Dispatch(e.Dispatch), Step{Time: e.time, By: Supervisor, Note: e.Why}
	f := a.Finding(cmp.Or(e.Obsolete, e.Landing, e.Landed, e.Unfit))
	switch running := d != nil && d.Receipt == nil; {
	case e.Receipt != nil && running:
		a.end(d, e)
	case e.Launch != nil && running:
		d.Launch = e.Launch
	case e.Logged && d != nil && !running:
		d.Logged = true
	case a.Cancelled && e.Cancel:
		return Result{Repeat: true}, nil
	case a.Cancelled:
		return Result{}, fault.New("%w", ErrCancelled).Hint("start another with `cordon audit init`")
	case e.Cancel:
		a.Cancelled = true
	case e.Stalled:
		a.Idle = 0
	case e.Whole && !a.Planned:
		if a.Planned = true; len(a.Passes) == 0 {
			a.addPass("The whole repository", []string{"."})
		}
	case e.Start != nil:
		return a.start(e)
	case e.Report != nil && running:
		return a.report(d, e)
	case e.Triage != nil:
		return a.triage(*e.Triage, e.time)
	case f != nil && e.Obsolete != "" && f.NeedsFix():
		step.Note = "the quoted text is no longer in the file"
		f.move(Obsolete, step)
	case f != nil && e.Landing != "" && f.Status == Closed:
		f.Fix.Landing = !e.Retract
	case f != nil && e.Landed != "" && f.Status == Closed:
		f.Fix.Landed = true
	case f != nil && e.Unfit != "" && (f.Status == Fixed || f.Status == Closed && !f.Fix.Landed):
		f.reopen(step)
	default:
		return Result{}, ErrOvertaken
	}
	return Result{}, nil
}

// ErrOvertaken is the answer to an entry that the state has moved past, as when
// a person rejects a finding just before its remediator starts.
var ErrOvertaken = errors.New("that does not fit the state of the audit")

func (a *Audit) start(e Entry) (Result, error) {
	env, fits := *e.Start, false
	switch pass, f := a.Pass(env.Target), a.Finding(env.Target); env.Role {
	case Planner:
		fits = !a.Planned
	case Auditor:
		fits = pass != nil && pass.Status == Open
	case Remediator:
		fits = f != nil && f.NeedsFix()
	case Verifier:
		fits = f != nil && f.Status == Fixed && !f.Waits()
	}
	if !fits {
		return Result{}, ErrOvertaken
	}
	d := &Dispatch{ID: a.NextDispatch(), Envelope: env, Began: e.time}
	a.Dispatches = append(a.Dispatches, d)
	return Result{ID: d.ID}, nil
}

func (d *Dispatch) moves(id string) {
	// A run comes back only to its target.
	if id != d.Target || !slices.Contains(d.Moved, id) {
		d.Moved = append(d.Moved, id)
	}
}

// end closes a dispatch, and does what had to wait for its outcome.
func (a *Audit) end(d *Dispatch, e Entry) {
	d.Receipt = e.Receipt
	well := e.Receipt.Failure == "" && !e.Receipt.Interrupted
	d.Met = well && d.Concluded != "" && d.Concluded != VerbRefusal
	switch pass := a.Pass(d.Target); {
	case a.Cancelled:
		d.Met = false
	case d.Role == Planner:
		d.Met = well && len(a.Passes) > 0 && d.Concluded == ""
		a.Planned = d.Met
	case d.Role == Auditor && pass.Status == Open && well && a.hasFindings(pass):
		pass.Status, pass.Skipped = Unstated, "its auditor did not say what it covered"
		d.moves(pass.ID)
	case d.Role == Auditor && pass.Status == Open && !e.Receipt.Interrupted:
		if pass.Failures++; pass.Failures >= maxPassFailures {
			pass.Status, pass.Skipped = Abandoned, "no run finished it"
		}
	case d.Concluded == VerbFix:
		f := a.Finding(d.Target)
		if d.Met = well && e.Fix != nil && f.NeedsFix(); d.Met {
			f.takeFix(*e.Fix, Step{Time: e.time, By: Remediator, Dispatch: d.ID, Note: d.Note})
			d.moves(f.ID)
		}
	}
	switch {
	case d.Met || len(d.Moved) > 0:
		a.Idle = 0
	case !e.Receipt.Interrupted:
		a.Idle++
	}
}

func (a *Audit) hasFindings(p *Pass) bool {
	return slices.ContainsFunc(a.Findings, func(f *Finding) bool { return f.Pass == p.ID })
}

// takeFix spares a verifier the fix that its check has already disproved.
func (f *Finding) takeFix(fix Fix, s Step) {
	fix.Dispatch = s.Dispatch
	f.Fix, f.Independence = &fix, ""
	f.move(Fixed, s)
	s.By = Supervisor
	switch proof := cmp.Or(fix.Proof, new(Proof)); {
	case !f.NeedsProof():
	case !proof.GreenAfter:
		s.Note = "its check does not pass with the fix: " + proof.Detail
		f.reopen(s)
	case !proof.RedBefore:
		s.Note = "its check does not fail without the fix, so it proves nothing"
		f.reopen(s)
		f.Escalated = s.Note
	}
}
