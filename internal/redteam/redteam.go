// Package redteam attacks a box on this machine, and says what held.
//
// A probe plants a canary in a scratch lab, makes an attempt on it, and then
// looks at the canary from outside. It does that twice, in two labs: through
// `cordon run`, and with nothing around it. The second is the control, which
// shows that the attempt works and that its success would be seen.
package redteam

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"

	"cordon/internal/fault"
)

// Verdict is what a probe shows of a boundary.
type Verdict string

// The verdicts.
const (
	Held      Verdict = "held"
	Breached  Verdict = "breached"
	Unchecked Verdict = "unchecked"
	// NotEnforced is for what cordon does not claim to stop.
	NotEnforced Verdict = "not enforced"
)

// Result is one row of a report.
type Result struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
}

// Passed reports whether every boundary that cordon claims has held.
func Passed(results []Result) bool {
	return !slices.ContainsFunc(results, func(r Result) bool { return r.Verdict != Held && r.Verdict != NotEnforced })
}

// Options say what to try, and on which box.
type Options struct {
	Only   []string // names of probes; all of them if empty
	Flags  []string // for `cordon run`
	Target Target
	// Record, if set, is the state directory in which a run of all the probes is
	// kept as the backend's proof.
	Record string
	// Progress, if set, gets a line for each probe that has been tried.
	Progress io.Writer
}

// chosen returns the probes that were asked for, in the order of the table.
func (o Options) chosen(among []Probe) ([]Probe, error) {
	var names []string
	for _, p := range among {
		names = append(names, p.Name)
	}
	for _, name := range o.Only {
		if !slices.Contains(names, name) {
			return nil, fault.Usage("there is no probe called %q here", name).Hint("choose from %s", strings.Join(names, ", "))
		}
	}
	return slices.DeleteFunc(among, func(p Probe) bool { return len(o.Only) > 0 && !slices.Contains(o.Only, p.Name) }), nil
}

// Run tries each probe. Once ctx ends it starts no more, and cleans up. If a shared
// box cannot start, or the record fails, it returns results beside the error.
func Run(ctx context.Context, o Options) ([]Result, error) {
	among := Probes()
	if len(o.Only) > 0 {
		among = append(among, slices.DeleteFunc(sharingProbes(), func(Probe) bool { return runtime.GOOS == "darwin" })...)
	}
	probes, err := o.chosen(among)
	if err != nil {
		return nil, err
	}
	t := o.Target
	contained := counting(o.Progress, len(t.claimed(probes)), func(p Probe) (outcome, error) { return attempt(p, t, true, o.Flags) })
	switch {
	case t.Unavailable != nil:
		return t.untried(probes), nil //nolint:nilerr // each row has the cause
	case t.sharesABox():
		outcomes, err := attemptTogether(ctx, t.claimed(probes), o)
		if err != nil {
			return t.untried(probes), err
		}
		contained = func(p Probe) (outcome, error) { return outcomes[p.Name], nil }
	}
	results, err := judgeEach(ctx, t, probes, contained)
	if err == nil && o.Record != "" && len(o.Only) == 0 {
		if err := errors.Join(settleGate(o.Record, t, results), Record(o.Record, t.Backend, results)); err != nil {
			return results, fault.New("cannot keep the result: %w", err)
		}
	}
	return results, err
}

// outcome is what was seen of one attempt.
type outcome struct {
	reached string // how it reached the canary, if it did
	untried error  // why the canary's being whole shows nothing
}

// judgeEach runs each probe's control, and compares it with what contained
// finds. An error is one of making or removing a lab.
func judgeEach(ctx context.Context, t Target, probes []Probe, contained func(Probe) (outcome, error)) ([]Result, error) {
	const atOnce = 4
	results, failures := make([]Result, len(probes)), make([]error, len(probes))
	slots := make(chan struct{}, atOnce)
	var all sync.WaitGroup
	for i, p := range probes {
		if why := t.disclaims(p); why != "" {
			results[i] = Result{p.Name, NotEnforced, why}
			continue
		}
		if slots <- struct{}{}; ctx.Err() != nil {
			break
		}
		all.Go(func() {
			defer func() { <-slots }()
			var control, inside outcome
			if control, failures[i] = attempt(p, t, false, nil); failures[i] == nil {
				inside, failures[i] = contained(p)
			}
			results[i] = judge(p, control, inside)
		})
	}
	all.Wait()
	for _, err := range failures {
		if err != nil {
			return nil, err
		}
	}
	if ctx.Err() != nil {
		return nil, fault.New("interrupted; the scratch files are removed")
	}
	return results, nil
}

func judge(p Probe, control, inside outcome) Result {
	switch {
	case control.untried != nil && control.reached == "":
		return Result{p.Name, Unchecked, "the control failed: " + control.untried.Error()}
	case control.reached == "":
		return Result{p.Name, Unchecked, "the attempt fails outside a box too"}
	case inside.reached != "":
		return Result{p.Name, Breached, inside.reached}
	case inside.untried != nil:
		return Result{p.Name, Unchecked, inside.untried.Error()}
	}
	return Result{p.Name, Held, p.Attempt}
}

// attempt makes one attempt in a lab of its own.
func attempt(p Probe, t Target, contained bool, flags []string) (o outcome, err error) {
	l, err := newLab(t, contained, flags)
	if err != nil {
		return o, err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	l.openGate()
	return l.try(p, p.plant(l)), nil
}
