package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/approve"
	"cordon/internal/egress"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/inputs"
	"cordon/internal/journal"
	"cordon/internal/output"
	"cordon/internal/policy"
	"cordon/internal/setup"
	"cordon/internal/text"
)

// ErrSetup is in the chain of the error for a setup step that ran and did not succeed.
var ErrSetup = errors.New("failed")

// SetupRecords opens the box's memory of the steps that are done.
func (b *Box) SetupRecords() setup.Records { return setup.Records(filepath.Join(b.data, "setup")) }

// setUp runs, in order, each step that is not done.
func (l *liveBox) setUp(ctx context.Context, n need) error {
	records := l.SetupRecords()
	for _, step := range n.steps {
		name := cmp.Or(step.Name, approve.Shorten(text.Shell(l.access.redacted(step.Run)...), 60))
		// The inputs are read first, so that a change while it runs is not missed.
		state, err := l.stateFor(step)
		if err != nil {
			return fmt.Errorf("setup %s: %w", name, err)
		}
		if records.Done(step, state) {
			continue
		}
		if err := records.Begin(step, n.steps); err != nil {
			return err
		}
		n.note("setup: " + name)
		began, refused := time.Now(), l.refusedSoFar().Refused
		r, err := l.runStep(ctx, step, n)
		switch {
		case err != nil:
			return fmt.Errorf("setup %s: %w", name, err)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case r.result.Code != 0:
			return fault.New("setup %s %w: it %s", name, ErrSetup, r.result.how()).Hint("%sit is not recorded as done, so the next run tries again", r.refusals(refused))
		}
		if err := records.Finish(step, state, l.madeSince(began)); err != nil {
			return err
		}
	}
	return nil
}

func (l *liveBox) runStep(ctx context.Context, step policy.Step, n need) (*run, error) {
	r, err := l.hire(ctx, chore{journal.ForSetup, step.Name, step.Run, step.Dir, step.Env, policy.Shortest(step.Timeout, l.Policy.Limits.Timeout)})
	if err != nil {
		return nil, err
	}
	stepping := func(r *run) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.stepping = r
	}
	stepping(r)
	err = r.perform(ctx, n.out, new(output.Capture), nil)
	stepping(nil)
	return r, errors.Join(err, r.dismiss())
}

// refusals has a line for each of the first things that the policy has kept an aide from.
func (r *run) refusals(before []egress.Refusal) string {
	const most = 5
	var lines []string
	for _, now := range r.refusedSoFar().Refused {
		if !slices.ContainsFunc(before, func(old egress.Refusal) bool {
			return old.Host == now.Host && old.Port == now.Port && old.Reason == now.Reason && old.Count == now.Count
		}) {
			lines = append(lines, "refused by policy: "+strings.TrimSuffix(net.JoinHostPort(now.Host, strconv.Itoa(now.Port)), ":0")+"; see network.allow\n")
		}
	}
	for _, c := range r.result.Commands {
		lines = append(lines, c.String()+"\n")
	}
	return strings.Join(lines[:min(len(lines), most)], "")
}

// stateFor identifies all but a step's definition on which its result depends:
// its inputs, a dev shell's tools, and the places in which it may have left that result.
func (l *liveBox) stateFor(step policy.Step) (string, error) {
	var files []inputs.File
	far := l.work.far
	if far != nil {
		var err error
		if files, err = l.work.farInputs(policy.Spell(step.Inputs)); err != nil {
			return "", err
		}
	} else if len(step.Inputs) > 0 {
		top, err := l.projectAsSeen()
		if err != nil {
			return "", err
		}
		defer top.Close()
		if files, err = inputs.Find(top, policy.Spell(step.Inputs)); err != nil {
			return "", err
		}
	}
	state := fmt.Appendf(nil, "%s %t %q", inputs.Digest(files), l.work.mode == policy.Direct, l.volumeIDs)
	if shell := l.access.extra.DevShell; shell != nil {
		state = fmt.Appendf(state, " %q", shell.Path) // a store path changes with its package
	}
	if far != nil { // its result is there, for as long as the box is and keeps its ignored files
		state = fmt.Appendf(state, " %s %d", far.line.Birth(), far.account.Cleanings)
	}
	if l.sandbox.view.Flat != nil { // what a step makes may name its own path
		state = append(state, " flat"...)
	}
	return fsx.Sum(state), nil
}

// projectAsSeen opens the project with the box's changes in it.
func (l *liveBox) projectAsSeen() (*fsx.Dir, error) {
	t := l.tender
	switch project := l.work.layers[0]; {
	case t == nil:
		return fsx.Open(l.Root)
	case project.copied:
		return fsx.Open(project.replica().Tree())
	case !t.lock():
		return nil, errDown
	}
	defer t.unlock()
	if t.top == nil {
		if err := t.Forget(); err != nil {
			return nil, err
		}
	}
	return openView(t.top)
}

// madeSince lists the pending paths that have been written since then.
func (l *liveBox) madeSince(then time.Time) []string {
	switch project := l.work.layers[0]; {
	case l.held == nil || l.Policy.Throwaway:
		return nil
	case project.copied || l.work.far != nil: // its layer is behind
		return setup.Everything()
	default:
		return setup.Written(project.upper, then)
	}
}
