// Package turn runs an agent for one turn: it gets a brief, works in a box, and
// ends. Nothing that it prints is a result.
package turn

import (
	"context"
	"errors"
	"io"
	"strings"

	"cordon/internal/agent"
	"cordon/internal/box"
	"cordon/internal/harness"
	"cordon/internal/policy"
)

// Request is one turn.
type Request struct {
	Box *box.Box
	// Terms are those of the session. Run fills in their Argv.
	Terms box.Terms
	// Argv is the agent's command. That of a built-in harness is made headless.
	Argv []string
	// Brief is the agent's stdin.
	Brief string

	// These are as in box.Job, save that the output is redacted.
	Env            []policy.Assignment
	Stdout, Stderr io.Writer
	Timeout        policy.Duration
	Purpose, Name  string

	// Meter has a built-in harness print lines of JSON, which tell its tokens.
	Meter bool
	// Started, if set, is called once the start is logged, before the agent runs.
	Started func(*box.Session, box.Launch)
}

// Result is what came of a turn.
type Result struct {
	box.Outcome
	// Tokens is nil if they are not known. They are the agent's own word.
	Tokens *Tokens
}

// Run brings the box up, runs the agent, and takes the box down.
func Run(ctx context.Context, r Request) (result Result, err error) {
	if agent.IsCommand(r.Argv) {
		return r.runOwn(ctx)
	}
	if r.Terms.Argv = harness.Headless(r.Argv); r.Meter {
		r.Terms.Argv = harness.Metered(r.Argv)
	}
	s, err := r.Box.Open(ctx, r.Terms)
	if err != nil {
		return result, err
	}
	result, err = r.runProgram(ctx, s)
	closed, closeErr := s.Close()
	result.Pending = closed.Pending
	return result, errors.Join(err, closeErr)
}

// runProgram runs an agent that is a program in the box.
func (r Request) runProgram(ctx context.Context, s *box.Session) (Result, error) {
	var count meter
	stdout, stderr := s.Redacting(orDiscard(r.Stdout)), s.Redacting(orDiscard(r.Stderr))
	job := box.Job{
		Env: r.Env, Timeout: r.Timeout, Purpose: r.Purpose, Name: r.Name,
		Stdin: strings.NewReader(r.Brief), Stdout: io.MultiWriter(&count, stdout), Stderr: stderr,
	}
	if r.Started != nil {
		job.Started = func(l box.Launch) { r.Started(s, l) }
	}
	outcome, err := s.Run(ctx, job)
	return Result{outcome, count.total()}, errors.Join(err, stdout.Close(), stderr.Close())
}

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}
