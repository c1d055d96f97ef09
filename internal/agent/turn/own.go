package turn

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"cordon/internal/agent"
	"cordon/internal/agent/screen"
	"cordon/internal/box"
	"cordon/internal/text"
)

// runOwn runs cordon's own agent, whose loop stays in this process.
func (r Request) runOwn(ctx context.Context) (result Result, err error) {
	command, err := agent.ParseCommand(r.Argv)
	if err != nil {
		return result, err
	}
	b, p := *r.Box, *r.Box.Policy
	if p.Config.Agent, err = p.AgentWith(command.Keys); err != nil {
		return result, err
	}
	b.Policy = &p
	stderr := orDiscard(r.Stderr)
	a, err := agent.Start(ctx, agent.Config{
		Box: &b, Terms: r.Terms, Unattended: true,
		Job:   box.Job{Argv: r.Argv, Env: r.Env, Timeout: r.Timeout, Purpose: r.Purpose, Name: r.Name},
		Watch: (&screen.Printer{To: stderr, Live: true}).Watch,
	})
	if err != nil {
		return result, err
	}
	if result.Launch = a.Launch(); r.Started != nil {
		r.Started(a.Session(), result.Launch)
	}
	o, err := a.Prompt(ctx, strings.TrimLeft(command.Prompt+"\n\n"+r.Brief, "\n"))
	// What is printed is no result, so a writer's failure is none of the turn's.
	switch o.Reason {
	case agent.Done:
		fmt.Fprintln(orDiscard(r.Stdout), text.EscapeLines(o.Text))
	case agent.Interrupted:
		err = errors.Join(context.Cause(ctx), a.Err())
	case agent.Failed:
	default:
		fmt.Fprintln(stderr, "cordon: the agent stopped:", o.Detail)
	}
	var closeErr error
	result.Result, closeErr = a.Close()
	result.Tokens = &Tokens{Input: int64(o.Usage.Tokens() - o.Usage.Output), Output: int64(o.Usage.Output)}
	return result, errors.Join(err, closeErr)
}
