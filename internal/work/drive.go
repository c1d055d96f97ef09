package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/text"
)

// Options are how one process drives work.
type Options struct {
	// Output gets what agents print, in inert lines. It may be nil.
	Output io.Writer
	// Progress hears of each step.
	Progress func(line string)
	// Attended says that a person is there to answer questions.
	Attended bool
	// Reload reads the configuration as it is now.
	Reload func() (*policy.Policy, error)
	// StopAtVerified leaves it to a later Complete.
	StopAtVerified bool
}

// drive is work while this process runs it.
type drive struct {
	*Work
	Options
}

// block is the error that ends a drive with the work blocked.
type block struct {
	reason string
	waits  bool // for a person to act
}

func (b *block) Error() string { return b.reason }

// limits are those of the policy, or what its keys assume.
func (w *Work) limits() (rounds, stall int, allowed time.Duration) {
	keys := w.box.Policy.Config.Work
	return cmp.Or(int(keys.Rounds), 5), cmp.Or(int(keys.Stall), 2), cmp.Or(time.Duration(keys.Time), 2*time.Hour)
}

// Reopen readies work that was interrupted, blocked or verified for Run. No earlier
// pass counts: the checks run again first. The caller holds the box's Lock.
func (w *Work) Reopen() error {
	if w.state.Ended() {
		return fault.New("the work is %s, so there is nothing to resume", w.state).Hint(`begin new work: cordon work%s "GOAL" -- HARNESS`, w.box.Name.Flag())
	}
	if _, err := w.contracts(w.box.Policy); err != nil {
		return err
	} else if err := Fit(w.box); err != nil {
		return err
	}
	return w.record(journal.Work{Step: stepResume})
}

// Run drives the work until it is complete or blocked. After an error it is as it
// was at its last step. The caller holds the box's Lock.
func (w *Work) Run(ctx context.Context, o Options) error {
	d := drive{w, o}
	_, _, allowed := w.limits()
	late := &block{reason: fmt.Sprintf("its time of %s is up", policy.Duration(allowed))}
	ctx, cancel := context.WithTimeoutCause(ctx, allowed-w.spent, late)
	defer cancel()

	err := d.loop(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if b, blocked := errors.AsType[*block](err); blocked {
		e := journal.Work{Step: stepState, State: string(Blocked), Text: b.reason}
		if b.waits {
			e.Verdict = waiting
		}
		return w.record(e)
	} else if errors.Is(err, errNotStarted) && w.round == 1 && !w.built {
		// Nothing has been done, and the command is frozen, so a mended one begins anew.
		return errors.Join(err, w.become(Cancelled, errNotStarted.Error()))
	} else if err != nil {
		return err
	}
	if w.route != policy.RouteDirect {
		if err := w.become(Verified, ""); err != nil || o.StopAtVerified {
			return err
		}
	}
	p, err := o.Reload()
	if err != nil {
		return err
	}
	return w.finish(p)
}

// loop returns nil once an attempt has passed.
func (d drive) loop(ctx context.Context) error {
	if _, err := d.raise(d.box.Policy.Config.Work.Route, "the configuration or a flag says so"); err != nil {
		return err
	}
	if d.round > 0 {
		if err := d.merge(); err != nil {
			return err
		}
		unfinished := ""
		if !d.built {
			unfinished = "The last round did not come to its end. Look at what is there, and finish the work."
		}
		if done, err := d.judge(ctx, unfinished); done || err != nil {
			return err
		}
	}
	for {
		switch rounds, stall, _ := d.limits(); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case d.stalled >= stall:
			return &block{reason: "no progress in " + text.Count(d.stalled, "round")}
		case d.rounds >= rounds:
			return &block{reason: "not proven in " + text.Count(d.rounds, "round")}
		}
		if done, err := d.oneRound(ctx); done || err != nil {
			return err
		}
	}
}

func (d drive) oneRound(ctx context.Context) (done bool, err error) {
	if err := d.record(journal.Work{Step: stepRound, Round: d.round + 1}); err != nil {
		return false, err
	}
	d.Progress(fmt.Sprintf("round %d, on the %s route", d.round, d.route))
	build := d.buildAlone
	if d.route == policy.RouteSplit {
		build = d.buildInParts
	}
	trouble, err := build(ctx)
	if err == nil && trouble == "" {
		err = d.record(journal.Work{Step: stepBuilt, Round: d.round})
	}
	if err != nil {
		return false, err
	}
	return d.judge(ctx, trouble)
}

// buildAlone runs the builder, and returns what went wrong with it, if anything.
func (d drive) buildAlone(ctx context.Context) (trouble string, err error) {
	s := d.seat(builder, "")
	return s.take(ctx, d.box, d.Agent, d.builderBrief())
}

// raise makes the route at least this one, and reports whether that is stricter.
func (w *Work) raise(route policy.Route, why string) (bool, error) {
	if w.routeNow().AtLeast(route) {
		return false, nil
	}
	return true, w.record(journal.Work{Step: stepRoute, Route: string(route), Text: why})
}

// raiseAloud is raise for a reason that the person has not given.
func (d drive) raiseAloud(route policy.Route, why string) error {
	raised, err := d.raise(route, why)
	if raised && err == nil {
		d.Progress("the route is now " + string(route) + ": " + why)
	}
	return err
}

func (w *Work) routeNow() policy.Route {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.route
}
