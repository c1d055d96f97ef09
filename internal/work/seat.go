package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"cordon/internal/agent/turn"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/inside"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/text"
)

// role is what an agent is there for. The supervisor knows it by the box.
type role string

const (
	builder  role = "builder"
	planner  role = "planner"
	reviewer role = "reviewer"
)

// Op is the name of the op through which a box's programs act on work. Its first
// argument is the verb.
const Op = "work"

// maxReason bounds a text from an agent, in bytes.
const maxReason = 8 << 10

var errNotStarted = errors.New("the agent could not start")

// seat is one turn of an agent, and what it has said through its verbs.
type seat struct {
	drive
	role role
	part string

	lock    sync.Mutex
	redact  func(string) string // nil until the agent has started
	failure error               // of the log, as it started
	blocked string
	advised bool
	verdict journal.Work
	parts   []journal.WorkPart
}

func (d drive) seat(r role, part string) *seat { return &seat{drive: d, role: r, part: part} }

// take runs the agent. trouble says how it ended, unless that was well.
func (s *seat) take(ctx context.Context, b *box.Box, argv []string, brief string, over ...*box.Snapshot) (trouble string, err error) {
	name := strings.TrimSpace(string(s.role) + " " + s.part)
	out, errOut := newLines(s.Output, name), newLines(s.Output, name)
	result, err := turn.Run(ctx, turn.Request{
		Box: b, Argv: argv, Brief: brief, Stdout: out, Stderr: errOut, Purpose: Op, Name: name,
		Terms:   box.Terms{Over: over, Sealed: true, Setup: errOut, Ops: inside.Ops{Op: s.act}},
		Env:     []policy.Assignment{"CORDON_ROLE=" + policy.Assignment(s.role), "CORDON_PART=" + policy.Assignment(s.part), policy.Assignment(fmt.Sprint("CORDON_ROUND=", s.round))},
		Started: s.started,
	})
	out.flush()
	errOut.flush()
	for _, refused := range result.Commands {
		b.Notify(refused.String())
	}
	for _, r := range result.Refused {
		b.Notify(fmt.Sprintf("refused %s: %s", r.Host, r.Reason))
	}
	switch {
	case err != nil && s.part == "" && (s.redact == nil || result.Code == box.StatusNotFound):
		return "", fault.New("%w: %w", errNotStarted, err).Hint("%s", cmp.Or(fault.HintOf(err), "see whether it starts in a box: cordon run --rm -- "+text.Shell(argv[0])))
	case err != nil:
		return "", err
	case s.failure != nil:
		return "", s.failure
	case s.blocked != "":
		return "", &block{"the " + name + " needs a person: " + s.blocked, true}
	case result.Code != 0:
		return strings.TrimSpace(fmt.Sprintf("The %s ended with status %d. %s", name, result.Code, result.Reason)), nil
	}
	return "", nil
}

func (s *seat) started(session *box.Session, _ box.Launch) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.redact = session.Redact; s.Attended {
		session.Attend()
	}
	// No two seats get here at once for the first time: a planner comes before its parts.
	if !s.goalLogged {
		s.failure = s.record(journal.Work{Step: stepGoal, Text: s.redact(s.Goal)})
	}
}

// act carries out a verb. Any program in the box may be the caller.
func (s *seat) act(args []string) (string, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.redact == nil || len(args) == 0 {
		return "", fault.Usage("there is no agent at work here yet")
	}
	verb, args := args[0], args[1:]
	for i, arg := range args {
		if len(arg) > maxReason {
			return "", fault.Usage("an argument has at most %d KiB", maxReason>>10)
		}
		args[i] = text.EscapeLines(s.redact(strings.TrimSpace(arg)))
	}
	switch {
	case verb == "blocked":
		return s.askForPerson(args)
	case verb == "route" && s.role == builder:
		return s.askForRoute(args)
	case verb == "advise" && s.role == builder:
		return s.advise(args)
	case verb == "part" && s.role == planner:
		return s.addPart(args)
	case verb == "verdict" && s.role == reviewer:
		return s.giveVerdict(args)
	}
	return "", fault.New("a %s cannot use `cordon work %.20s`", s.role, text.Escape(verb)).Hint("your brief lists what you can use")
}

func (s *seat) askForPerson(args []string) (string, error) {
	if len(args) != 1 || args[0] == "" {
		return "", fault.Usage("say in one argument what you need from a person")
	}
	s.blocked = args[0]
	return "The work is blocked when you exit. Exit now.", nil
}

func (s *seat) askForRoute(args []string) (string, error) {
	var route policy.Route
	if len(args) == 0 {
		return "", fault.Usage("name a route")
	} else if err := route.UnmarshalText([]byte(args[0])); err != nil {
		return "", fault.Usage("%w", err)
	}
	if now := s.routeNow(); !route.AtLeast(now) {
		return "", fault.New("the route is %s, and an agent can only make it stricter", now)
	}
	_, err := s.raise(route, strings.TrimSuffix("the agent asked for it: "+strings.Join(args[1:], " "), ": "))
	return "The route is " + string(route) + ".", err
}

func (s *seat) advise(lines []string) (string, error) {
	if s.advised {
		return "", fault.New("a turn can propose advice once")
	}
	a, err := AdviceOf(s.box.Host.State).Propose(ModelOf(s.Agent), lines)
	if err != nil {
		return "", err
	}
	s.advised = true
	s.Progress("the agent proposes advice; see `cordon work advice`")
	return "Proposed. It has no effect unless a person promotes it.", s.record(journal.Work{Step: stepAdvice, Verdict: "proposed", Text: a.ID()})
}

func (s *seat) giveVerdict(args []string) (string, error) {
	switch {
	case len(args) != 2 || args[0] != passed && args[0] != failed || args[1] == "":
		return "", fault.Usage("a verdict is pass or fail, and then the reason in one argument")
	case s.verdict.Verdict == failed:
		return "", fault.New("the change has been rejected, and that stands")
	}
	s.verdict = journal.Work{Verdict: args[0], Text: args[1]}
	return "The verdict is " + args[0] + ".", nil
}
