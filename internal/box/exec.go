package box

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"cordon/internal/approve"
	"cordon/internal/backend"
	"cordon/internal/fault"
	"cordon/internal/guard"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/ratchet"
	"cordon/internal/text"
	"cordon/internal/wire"
)

// execLayer is the layer that records programs and applies rules to them.
const execLayer = "exec_rules"

// RefusedCommand is a command that a rule kept from starting.
type RefusedCommand struct {
	Line   string // as a shell would spell it, shortened if it is long
	Why    string
	Remedy string // how the user can allow it
	Count  int
}

func (c RefusedCommand) String() string {
	line := "refused by policy: " + c.Line
	if c.Count > 1 {
		line += fmt.Sprintf(", %d times", c.Count)
	}
	return line + " (" + c.Why + ")"
}

// execGuard records the programs of a live box, and applies its exec rules.
type execGuard struct {
	*liveBox
	mu   sync.Mutex
	runs map[string]*runPrograms // "" has those of no known run
}

// runPrograms is what an execGuard keeps of one run.
type runPrograms struct {
	id      string
	ctx     context.Context // ends with the run
	end     context.CancelFunc
	judging sync.WaitGroup

	mu                sync.Mutex
	started, refusals allowance
	refused           []RefusedCommand
}

// guardExecs is called before anything runs in the sandbox.
func (l *liveBox) guardExecs() error {
	x := &execGuard{liveBox: l, runs: map[string]*runPrograms{}}
	l.gateway.execs = x
	l.sandbox.SetGuard(x)
	x.begin("")
	l.onSettle(func() { x.finish("") })
	if l.sandbox.Watched {
		// The rules rest on the filter, which only a steward may have vouched for.
		if l.sandbox.Layers[execLayer] = backend.Reported; l.sandbox.Layers["seccomp"] == backend.Enforced || l.Uncontained() {
			l.sandbox.Layers[execLayer] = backend.Enforced
		}
		return nil
	}
	l.sandbox.Layers[execLayer] = backend.Unavailable
	for _, rule := range l.Policy.RulesOf(policy.Exec) {
		if rule.Decision != policy.Allow && rule.Source != policy.BuiltIn {
			return errNoExecRules(rule.Match).Hint("run cordon outside that sandbox, or take out the rule at %s", rule.Source)
		}
	}
	if allow, _, _ := l.Policy.Network.Describe(); len(allow) > 0 && !l.features().Has(backend.ExecRules) && !l.Policy.Quiet {
		l.Notify(fmt.Sprintf("the %s backend cannot stop a program from starting, so nothing asks before a push or a publish to an allowed host", l.Policy.Backend))
	}
	return nil
}

func errNoExecRules(pattern string) *fault.Error {
	return fault.New("cannot enforce the exec rule %q: an outer sandbox holds the seccomp listener", pattern)
}

// watch makes the guest hold whatever a new rule could match. It returns once
// that is in force.
func (x *execGuard) watch(pattern string) error {
	if err := x.need(backend.ExecRules, fmt.Sprintf("%q", pattern)); err != nil {
		return err
	}
	if !x.sandbox.Watched {
		return errNoExecRules(pattern)
	}
	denying, err := policy.Denying(policy.Exec, pattern, "")
	if err != nil {
		return err
	}
	return x.sandbox.Watch(watchFor(denying))
}

// watchFor names the programs that have to wait for the supervisor under p.
func watchFor(p *policy.Policy) (w wire.Watch) {
	w.Programs, w.All = p.WatchedPrograms()
	return w
}

// begin follows a run's start record.
func (x *execGuard) begin(run string) *runPrograms {
	p := &runPrograms{id: run, started: newAllowance(startedBurst), refusals: newAllowance(refusedBurst)}
	p.ctx, p.end = context.WithCancel(context.Background())
	x.mu.Lock()
	defer x.mu.Unlock()
	x.runs[run] = p
	return p
}

// finish comes before a run's exit record. It withdraws the run's questions,
// and returns what it was refused.
func (x *execGuard) finish(run string) []RefusedCommand {
	x.mu.Lock()
	p := x.runs[run]
	delete(x.runs, run)
	x.mu.Unlock()
	if p == nil {
		return nil
	}
	p.end()
	p.judging.Wait()
	_ = x.recordOmitted(p) // it has ended the box
	return p.refused
}

// enter holds back the end of a run until p.judging.Done is called. It returns
// nil once the box has ended.
func (x *execGuard) enter(run string) (p *runPrograms) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if p = cmp.Or(x.runs[run], x.runs[""]); p != nil {
		p.judging.Add(1)
	}
	return p
}

// Started implements backend.Guard.
func (x *execGuard) Started(e wire.Exec) {
	if p := x.enter(x.runID(e.Run)); p != nil {
		defer p.judging.Done()
		_ = x.recordExec(p, x.describe(e)) // it has ended the box
	}
}

// Judge implements backend.Guard.
func (x *execGuard) Judge(ctx context.Context, e wire.Exec) wire.Verdict {
	p := x.enter(x.runID(e.Run))
	if p == nil {
		return wire.Verdict{Refusal: "cordon: the box has ended"}
	}
	defer p.judging.Done()
	approved, refused := x.judge(ctx, p, e)
	if refused == nil {
		return wire.Verdict{Approved: approved}
	}
	return wire.Verdict{Refusal: "cordon: " + text.Escape(refused.String()+"; "+refused.Remedy)}
}

// judge decides on a program, asks if need be, and records the outcome.
func (x *execGuard) judge(ctx context.Context, p *runPrograms, e wire.Exec) (approved bool, refused *RefusedCommand) {
	record := x.describe(e)
	verdict, command := x.decide(e)
	if verdict.Decision != policy.Allow {
		record.Rule, record.Source = verdict.Match, verdict.Source
	}
	var remedy string
	switch {
	case e.Unread && x.restricted():
		record.Refused = "exec rules are in force, and the call cannot be read from its process"
		remedy = "to allow it, make that program's file readable, or take out the exec rules that ask or deny"
	case verdict.Decision == policy.Deny:
		record.Refused, remedy = fmt.Sprintf("the rule %q denies it", verdict.Match), remedyFor(verdict)
	case verdict.Decision == policy.Ask && !e.Approved:
		answer, err := x.ask(ctx, p, verdict, command, e.Cut)
		if approved = err == nil && answer.Allowed; err != nil {
			record.Refused = "it needs approval, and asking failed: " + err.Error()
		} else if !approved {
			record.Refused = answer.Why()
		}
		remedy = remedyFor(verdict)
	}
	if err := x.recordExec(p, record); err != nil && record.Refused == "" {
		record.Refused, remedy = "it cannot be recorded", err.Error()
	}
	if record.Refused == "" {
		return approved, nil
	}
	const mostShown = 200
	line := approve.Shorten(text.Shell(x.redact(command)...), mostShown)
	if e.Unread {
		line = "a program started by " + text.Shell(record.Caller)
	}
	refused = &RefusedCommand{Line: line, Why: record.Refused, Remedy: remedy, Count: 1}
	p.note(*refused)
	return false, refused
}

// restricted reports whether a rule that is not built in asks or denies.
func (x *execGuard) restricted() bool {
	return x.Policy.Restricts(policy.Exec) || x.gateway.ratchet.Has(policy.Exec)
}

// decide returns the strictest verdict on the commands that e amounts to, and
// the command that drew it.
func (x *execGuard) decide(e wire.Exec) (verdict policy.Verdict, command []string) {
	commands := guard.Program(e.Program).Commands(e.Argv)
	if flat := x.sandbox.view.Flat; flat != nil { // a rule names the project by its real path
		for i, c := range commands {
			commands[i] = make([]string, len(c))
			for j, word := range c {
				commands[i][j] = flat.Outside(word)
			}
		}
	}
	return strictest(commands, x.decideCommand)
}

func strictest(commands [][]string, decide func([]string) policy.Verdict) (verdict policy.Verdict, command []string) {
	verdict.Decision = policy.Allow
	for i, c := range commands {
		switch v := decide(c); {
		case i == 0, v.Decision == policy.Deny && verdict.Decision != policy.Deny:
			verdict, command = v, c
		// A user who asks about everything, and allows sh, has not to name dash too.
		case v.Decision == policy.Ask && verdict.Decision == policy.Allow && v.Match != "*":
			verdict, command = v, c
		}
	}
	return verdict, command
}

func (x *execGuard) ask(ctx context.Context, p *runPrograms, v policy.Verdict, command []string, cut bool) (approve.Answer, error) {
	if cut { // nobody could be shown what a yes would allow
		return approve.Answer{Scope: approve.Once, By: approve.Limit}, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	return x.gateway.desk.Ask(ctx, approve.Question{
		Action: string(policy.Exec), Subject: text.Shell(command...), Run: p.id,
		Reason: fmt.Sprintf("the rule %q (%s) asks", v.Match, v.Source),
	})
}

func remedyFor(v policy.Verdict) string {
	switch {
	case v.Source == noWalls:
		return "on the host backend no harness may approve everything; the user can run it with --backend native"
	case v.Source == ratchet.Source:
		return "the box gave it up, and the user can give it back with `cordon approve`"
	case v.Decision == policy.Deny:
		return "to allow it, the user can take out that rule (" + v.Source + ")"
	case v.Source == policy.BuiltIn:
		return fmt.Sprintf(`to allow it, the user can answer with `+"`cordon approve`"+`, or configure a [[rule]] with action = "exec", match = %q, decision = "allow"`, v.Match)
	}
	return fmt.Sprintf("to allow it, the user can answer with `cordon approve`, or change the rule %q (%s)", v.Match, v.Source)
}

// note keeps a refusal for the run's summary.
func (p *runPrograms) note(c RefusedCommand) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.refused, func(old RefusedCommand) bool { return old.Line == c.Line && old.Why == c.Why }); i >= 0 {
		p.refused[i].Count++
	} else if len(p.refused) < journal.MaxRefusedCommands {
		p.refused = append(p.refused, c)
	}
}
