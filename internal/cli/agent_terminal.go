package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/agent"
	"cordon/internal/agent/screen"
	"cordon/internal/approve"
)

// converse reads prompts from the terminal, starting with the given one, until
// the user or ctx ends it.
func (a *app) converse(ctx context.Context, ag *agent.Agent, printer *screen.Printer, prompt string) error {
	model, _ := ag.Model()
	a.notef("conversation %s with %s; Ctrl-C interrupts, Ctrl-D ends", ag.Conversation(), model)
	printer.Say(ag.Recap())
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-ag.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	editor := &screen.Editor{In: a.stdin, Out: a.stderr.file()}
	for ; ctx.Err() == nil; prompt = "" {
		var err error
		if prompt == "" {
			prompt, err = editor.Read(ctx)
		}
		switch prompt = strings.TrimSpace(prompt); {
		case ctx.Err() != nil:
		case errors.Is(err, io.EOF), prompt == "/exit", prompt == "/quit":
			return nil
		case errors.Is(err, screen.ErrCancelled):
			a.note("Ctrl-D or /exit ends the conversation")
		case errors.Is(err, screen.ErrLineTooLong):
			a.printError(err)
		case err != nil:
			return err
		case prompt != "":
			a.converseOnce(ctx, ag, printer, prompt)
		}
	}
	return cmp.Or(ag.Err(), context.Cause(ctx))
}

func (a *app) converseOnce(ctx context.Context, ag *agent.Agent, printer *screen.Printer, prompt string) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	o, err := a.promptAgent(ctx, ag, prompt)
	switch {
	case err != nil:
		a.printError(err)
	case o.Reason == agent.Question:
		printer.Say(o.Detail)
	case o.Reason != agent.Done:
		a.note("the agent stopped: " + o.Detail)
	}
	a.note(describeSpending(ag, o))
}

// promptAgent has the agent work. Meanwhile a person at the terminal is asked for
// approvals there: the box never has this terminal, so it can answer none.
func (a *app) promptAgent(ctx context.Context, ag *agent.Agent, prompt string) (agent.Outcome, error) {
	if a.canPrompt() {
		defer ag.Desk().Attend(func() {})()
		var attending sync.WaitGroup
		defer attending.Wait()
		working, done := context.WithCancel(ctx)
		defer done()
		attending.Go(func() { a.attendAgent(working, ag) })
	}
	return ag.Prompt(ctx, prompt)
}

func (a *app) attendAgent(ctx context.Context, ag *agent.Agent) {
	desk := ag.Desk()
	shown := map[string]bool{}
	isNew := func(q approve.Pending) bool { return !shown[q.Digest] }
	for glance(ctx) {
		waiting := desk.Questions()
		i := slices.IndexFunc(waiting, isNew)
		if i < 0 {
			continue
		}
		q := waiting[i]
		shown[q.Digest] = true
		// It may be answered elsewhere, or time out.
		open, settled := context.WithCancel(ctx)
		go func() {
			defer settled()
			for glance(open) {
				if !slices.ContainsFunc(desk.Questions(), func(other approve.Pending) bool { return other.Digest == q.Digest }) {
					return
				}
			}
		}()
		answer, err := a.prompt(open, approve.Notice{Pending: q, Box: string(ag.Box())})
		settled()
		if errors.Is(err, errSkipped) {
			a.note("it still waits; answer with `cordon approve`, or press Ctrl-C")
		} else if err == nil {
			if err := desk.Answer(q.Digest, answer.Allowed, answer.Scope); err != nil {
				a.printError(err)
			}
		}
	}
}

// glance waits a moment, and reports whether ctx still lasts.
func glance(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(100 * time.Millisecond):
		return true
	}
}
