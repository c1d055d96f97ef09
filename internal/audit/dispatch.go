package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"cordon/internal/agent/turn"
	"cordon/internal/audit/ledger"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/inside"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/text"
)

// task is one dispatch, from its envelope to its receipt.
type task struct {
	*driver
	ledger.Envelope // its Box is the role's, and hides the driver's
	id              string
	argv            []string
	brief           string
	finding         ledger.Finding // as it was at the start, for a remediator or a verifier

	session atomic.Pointer[box.Session] // set once the role has started
	watch   watch
	said    tail
	receipt ledger.Receipt
}

// prepare records the start of a step, and returns the rest of it.
func (d *driver) prepare(s step) (func(context.Context) error, error) {
	if s.role == ledger.Supervisor {
		return func(context.Context) error { return d.land(s.target) }, nil
	}
	t := &task{driver: d, Envelope: ledger.Envelope{Role: s.role, Target: s.target, Box: d.Box}}
	var fixer ledger.Agent
	err := d.store.View(func(a *ledger.Audit) {
		t.id, t.brief = a.NextDispatch(), brief(a, s.role, s.target)
		if f := a.Finding(s.target); f != nil {
			if t.finding = *f; s.role == ledger.Verifier {
				fixer = a.Dispatch(f.Fix.Dispatch).Agent
			}
		}
	})
	if err != nil {
		return nil, err
	}
	if s.role == ledger.Remediator && t.isObsolete() {
		return t.markObsolete, nil
	}
	if t.argv, err = Command(d.keys, s.role); err != nil {
		return nil, err
	}
	if t.argv == nil {
		return d.planWhole, nil
	}
	if err := d.refuseLeftovers(t.id); err != nil {
		return nil, err
	}
	t.BriefSHA256, t.Agent = ledger.SHA256([]byte(t.brief)), agentOf(t.argv, d.home.Policy.Config.Agent)
	switch s.role {
	case ledger.Remediator:
		if t.Box = d.boxName(t.id); d.home.Policy.Workspace == policy.ReadOnly {
			return nil, fault.Usage("nothing can be fixed, since policy makes the workspace read-only").Hint("`cordon policy explain` shows where run.workspace is set")
		}
	case ledger.Verifier:
		t.Independence = t.Agent.From(fixer)
	}
	_, err = d.store.Write(ledger.Entry{Start: &t.Envelope})
	return t.run, err
}

func (d *driver) planWhole(context.Context) error {
	d.notify("the planner has no command, so the whole repository is one pass")
	_, err := d.store.Write(ledger.Entry{Whole: true})
	return unlessOvertaken(err)
}

// box returns a box that shares nothing with another but what the operator has granted to all.
func (d *driver) box(name string, workspace policy.Workspace, throwaway bool) *box.Box {
	p := *d.home.Policy
	p.Box, p.Workspace, p.Throwaway = policy.BoxName(name), workspace, throwaway
	if workspace == policy.ReadOnly {
		p.Config.Setup = nil // its steps write to the project
	}
	b := d.home.Box(&p, func(line string) {
		if _, said := d.notices.LoadOrStore(line, nil); !said {
			d.notify(line)
		}
	})
	b.OwnVolumes = true
	return b
}

func (t *task) label() string {
	return strings.TrimSuffix(fmt.Sprintf("%s %s %s", t.id, t.Role, t.Target), " ")
}

// run does the task and gives it a receipt. A role that fails is no error.
func (t *task) run(ctx context.Context) (err error) {
	t.notify(t.label() + ": started")
	began := time.Now()
	var fix *ledger.Fix
	switch t.Role {
	case ledger.Remediator:
		fix, err = t.remediate(ctx)
	case ledger.Verifier:
		err = t.verify(ctx)
	default:
		err = t.inspect(ctx, nil)
	}
	if err != nil {
		t.receipt.Interrupted, t.receipt.Failure = true, fmt.Sprintf("%.500s", cmp.Or(context.Cause(ctx), err).Error())
		if err = fmt.Errorf("%s: %w", t.label(), err); ctx.Err() != nil {
			err = nil // the loop knows why it has stopped it
		}
	}
	t.receipt.DurationMS = time.Since(began).Milliseconds() + 1
	if _, late := t.store.Write(ledger.Entry{Dispatch: t.id, Receipt: &t.receipt, Fix: fix}); late != nil {
		return errors.Join(err, late)
	}
	err = errors.Join(err, t.logReceipt(t.id), t.tell())
	if t.finding.ID == "" {
		return err
	}
	return errors.Join(err, t.land(t.Target))
}

// play runs the role's command in b, and notes in the receipt how that went.
func (t *task) play(parent context.Context, b *box.Box, over []*box.Snapshot) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	silent := fmt.Errorf("it was silent for %v", time.Duration(t.keys.Silence))
	go t.stopIfSilent(ctx, func() { stop(silent) })

	env := []policy.Assignment{"CORDON_ROLE=" + policy.Assignment(t.Role), "CORDON_COMMIT=" + policy.Assignment(t.Commit)}
	if t.finding.ID != "" {
		env = append(env, "CORDON_FINDING="+policy.Assignment(t.Target))
	} else if t.Target != "" {
		env = append(env, "CORDON_PASS="+policy.Assignment(t.Target))
	}
	result, err := turn.Run(ctx, turn.Request{
		Box: b, Terms: box.Terms{Over: over, Sealed: true, Ops: inside.Ops{reportOp: t.report}},
		Argv: t.argv, Brief: t.brief, Env: env, Meter: true,
		Stdout: &t.watch, Stderr: io.MultiWriter(&t.watch, &t.said),
		Timeout: t.keys.Timeout, Purpose: journal.ForAudit, Name: t.label(),
		Started: func(s *box.Session, l box.Launch) {
			if err := t.logEnvelope(l); err != nil {
				stop(err)
				return
			}
			t.watch.touch()
			t.session.Store(s)
		},
	})
	if t.receipt.Exit = result.Code; result.Tokens != nil {
		const most = 1 << 40 // the count is the agent's own word, and must not wrap a sum around
		t.receipt.Tokens = min(max(result.Tokens.Input, 0), most) + min(max(result.Tokens.Output, 0), most)
	}
	switch {
	case errors.Is(err, silent):
		t.receipt.Failure = silent.Error()
	case err != nil && result.Code == box.StatusNotFound && fault.HintOf(err) == "":
		return fault.New("%w", err).Hint("install it, or name another command for the %s under [audit.roles] in your config.toml", t.Role)
	case err != nil:
		return err
	case result.Code != 0:
		t.receipt.Failure = cmp.Or(result.Reason, fmt.Sprintf("exit status %d", result.Code))
	}
	return nil
}

func (t *task) stopIfSilent(ctx context.Context, stop func()) {
	for limit := time.Duration(t.keys.Silence); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(limit - t.watch.quietFor()):
			if t.watch.quietFor() >= limit {
				stop()
			}
		}
	}
}

// tell gives the operator one line on how the task ended.
func (t *task) tell() error {
	var line string
	err := t.store.View(func(a *ledger.Audit) {
		d, f := a.Dispatch(t.id), a.Finding(t.Target)
		switch {
		case d.Concluded == ledger.VerbRefusal:
			line = fmt.Sprintf("refused: %.200s", d.Note)
		case len(d.Moved) == 0 && t.receipt.Interrupted:
			line = "cut short"
		case len(d.Moved) == 0 && !d.Met:
			line = "recorded nothing"
		case f != nil:
			if line = f.ID + " is " + string(f.Status); f.Status == ledger.Reopened {
				line += fmt.Sprintf(" (%.200s)", cmp.Or(lastNote(f, f.Status), "no reason given"))
			}
			if f.Independence != "" {
				line += "; the verifier was " + f.Independence.Words()
			}
		case t.Role == ledger.Planner:
			line = "passes planned: " + fmt.Sprint(len(a.Passes))
		default:
			filed := slices.DeleteFunc(slices.Clone(d.Moved), func(id string) bool { return id == t.Target })
			if line = "filed " + text.Count(len(filed), "finding"); d.Concluded == "" {
				line += ", and did not say what it covered"
			}
		}
		if t.receipt.Failure != "" {
			line += "; " + t.receipt.Failure
		}
		if last := t.said.lastLine(); last != "" && !d.Met && (len(d.Moved) == 0 || t.receipt.Failure != "") {
			line += "; it last said: " + last
		}
	})
	t.notify(t.label() + ": " + line)
	return err
}
