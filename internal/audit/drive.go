package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"cordon/internal/audit/ledger"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/text"
)

// Stop is why Drive has returned.
type Stop string

// The reasons.
const (
	Stepped    Stop = "step" // the one step that was asked for is done
	AtGate     Stop = "gate"
	Finished   Stop = "done"
	OverBudget Stop = "budget"
	Stalled    Stop = "stalled"
	Cancelled  Stop = "cancelled"
)

// Outcome is where Drive has left the audit.
type Outcome struct {
	Stop   Stop   `json:"stop"`
	Reason string `json:"reason,omitempty"` // of a budget or a stall
}

const (
	// tick is how soon a loop notices what another process has written.
	tick = 200 * time.Millisecond
	// maxIdle runs in a row that record nothing stop the loop.
	maxIdle     = 2
	maxParallel = 64
)

// driver is the one process that starts an audit's roles.
type driver struct {
	ledger.Header
	home   *box.Box // where fixes wait
	keys   policy.AuditKeys
	store  *ledger.Store
	commit *commit
	notify func(string)
	// notices has what boxes have told the user, since each would say it again.
	notices sync.Map
}

// Drive goes on with a project's audit until a gate, the end or a limit, or for
// one step. Many goroutines may call notify at once. When ctx ends, the roles
// are stopped and their tasks are left for the next call.
func Drive(ctx context.Context, project *box.Project, p *policy.Policy, oneStep bool, notify func(string)) (Outcome, error) {
	d := &driver{keys: p.AuditKeys(), notify: notify}
	if d.keys.Parallel > maxParallel {
		return Outcome{}, fault.Usage("audit.parallel is at most %d", maxParallel)
	}
	d.keys.Parallel = min(d.keys.Parallel, policy.Allowance(p.MostBoxes()))
	store, err := ledger.OpenStore(project.AuditDir())
	if err != nil {
		return Outcome{}, err
	}
	store.Close() // a newer audit may come before the lock does
	lock, err := takeLock(project.AuditDir())
	if err != nil {
		return Outcome{}, err
	}
	defer lock.Close()
	if d.store, err = ledger.OpenStore(project.AuditDir()); err != nil {
		return Outcome{}, err
	}
	defer d.store.Close()
	if err := d.store.View(func(a *ledger.Audit) { d.Header = a.Header }); err != nil {
		return Outcome{}, err
	}
	if err := d.settleIn(project, p); err != nil {
		return Outcome{}, err
	}
	if err := d.recover(); err != nil {
		return Outcome{}, err
	}
	return d.loop(ctx, oneStep)
}

// settleIn finds the audit's box, and refuses what would undo the roles' walls.
func (d *driver) settleIn(project *box.Project, p *policy.Policy) error {
	own := *p
	own.Throwaway, own.Published, own.Plan = false, nil, false
	if err := own.Box.UnmarshalText([]byte(d.Box)); err != nil {
		return err
	}
	d.home, d.commit = project.Box(&own, d.notify), openCommit(project, d.Commit)
	switch {
	case project.Repo == nil:
		return fault.New("the project is no longer a git repository").Hint("put its .git back, or end the audit with `cordon audit cancel`")
	case d.home.Uncontained():
		return fault.Usage("an audit needs walls around its roles, and the host backend has none").Hint("take run.backend out of your config.toml")
	case len(own.Write) > 0:
		d.notify("warning: every role can write to " + text.Shell(own.Write...) + ", so a verifier can read what the others leave there")
	}
	_, err := d.commit.entries()
	return err
}

// step is what is due next: a role's task, or a stop.
type step struct {
	role   ledger.Role
	target string
	Outcome
}

// choose says what to do beside the tasks under way. The zero step is to wait for them.
func (d *driver) choose(a *ledger.Audit, busy map[string]ledger.Role) (s step) {
	phase, due := a.Next(int(d.keys.TriageAfter))
	due = slices.DeleteFunc(due, func(id string) bool { return busy[id] != "" })
	passes := 0
	for _, role := range busy {
		if role == ledger.Auditor {
			passes++
		}
	}
	switch spent := d.spent(a); {
	case phase == ledger.Cancelled:
		s.Stop = Cancelled
	case len(busy) > 0 && (len(due) == 0 || a.Idle > 0 || spent != ""):
	case phase != ledger.Auditing && passes < len(busy): // fixes go one at a time, each on the last
	case phase == ledger.Auditing && passes >= int(d.keys.Parallel):
	case phase == ledger.AtGate:
		s.Stop = AtGate
	case phase == ledger.Done:
		s.Stop = Finished
	case phase == ledger.Verifying && a.Finding(due[0]).Status == ledger.Closed:
		s.role, s.target = ledger.Supervisor, due[0]
	case a.Idle >= maxIdle:
		s.Outcome = Outcome{Stalled, fmt.Sprintf("the last %d runs recorded nothing", a.Idle)}
	case spent != "":
		s.Outcome = Outcome{OverBudget, spent}
	default:
		s.role, s.target = roleOf(phase), due[0]
	}
	return s
}

func roleOf(phase ledger.Phase) ledger.Role {
	switch phase {
	case ledger.Planning:
		return ledger.Planner
	case ledger.Auditing:
		return ledger.Auditor
	case ledger.Fixing:
		return ledger.Remediator
	}
	return ledger.Verifier
}

// spent names a budget that is used up, if one is.
func (d *driver) spent(a *ledger.Audit) string {
	switch s, k := a.Spent(), d.keys; {
	case s.Runs >= int(k.MaxRuns):
		return "the budget of " + text.Count(int(k.MaxRuns), "run") + " is spent (--max-runs)"
	case k.MaxTime > 0 && d.timeLeft(a) <= 0:
		return fmt.Sprintf("the budget of %v is spent (--max-time)", time.Duration(k.MaxTime))
	case k.MaxTokens > 0 && s.Tokens >= int64(k.MaxTokens):
		return "the budget of " + text.Count(int(k.MaxTokens), "token") + " is spent (--max-tokens)"
	}
	return ""
}

// timeLeft counts the runs under way, too.
func (d *driver) timeLeft(a *ledger.Audit) time.Duration {
	left := time.Duration(d.keys.MaxTime) - time.Duration(a.Spent().TimeMS)*time.Millisecond
	for _, dispatch := range a.Dispatches {
		if dispatch.Receipt == nil {
			left -= time.Since(dispatch.Began)
		}
	}
	return left
}

var errOutOfTime = errors.New("the audit's budget of time ran out")

// loop starts what is due and waits for it. It returns only when nothing runs.
func (d *driver) loop(parent context.Context, oneStep bool) (Outcome, error) {
	type ending struct {
		target string
		err    error
	}
	ctx, stopAll := context.WithCancelCause(parent)
	defer stopAll(nil)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	busy, ended := map[string]ledger.Role{}, make(chan ending)
	var failure error // other runs may finish, but none starts
	for steps := 0; ; {
		var next step
		err := d.store.View(func(a *ledger.Audit) {
			if next = d.choose(a, busy); a.Cancelled {
				stopAll(ledger.ErrCancelled)
			} else if d.keys.MaxTime > 0 && len(busy) > 0 && d.timeLeft(a) <= 0 {
				stopAll(errOutOfTime)
			}
		})
		if err != nil {
			stopAll(err)
		}
		failure = cmp.Or(failure, err, context.Cause(parent))
		enough := oneStep && steps > 0
		switch idle := len(busy) == 0; {
		case idle && next.Stop == Cancelled:
			return next.Outcome, nil
		case idle && failure != nil:
			return Outcome{}, failure
		case idle && next.Stop == Stalled:
			_, err := d.store.Write(ledger.Entry{Stalled: true}) // so that the next call tries again
			return next.Outcome, err
		case idle && enough:
			return Outcome{Stop: Stepped}, nil
		case idle && next.Stop != "":
			return next.Outcome, nil
		case idle && ctx.Err() != nil && next.role != ledger.Supervisor:
			return Outcome{OverBudget, errOutOfTime.Error() + " (--max-time)"}, nil
		case next.role != "" && failure == nil && !enough && (idle || ctx.Err() == nil):
			run, err := d.prepare(next)
			if err == nil {
				busy[next.target], steps = next.role, steps+1
				go func() { ended <- ending{next.target, run(ctx)} }()
			} else if !errors.Is(err, ledger.ErrOvertaken) {
				failure = err
			}
			continue
		}
		select {
		case e := <-ended:
			delete(busy, e.target)
			failure = cmp.Or(failure, e.err)
		case <-ticker.C:
		}
	}
}
