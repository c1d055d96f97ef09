// Package agent is cordon's own coding agent. The loop and the provider's key
// stay in this process, and every tool call goes through package tool into a box.
//
// The log is the conversation: each step is first recorded, and the model's next
// request is made from the records. So what a later process rebuilds is what
// this one had.
//
// The package knows no terminal. A front end calls [Start], then [Agent.Prompt]
// for each message of the user's, and watches the [Event]s.
package agent

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/agent/tool"
	"cordon/internal/approve"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/text"
)

// MaxPrompt bounds a prompt, in bytes.
const MaxPrompt = 1 << 20

// Config says where an agent works, and who watches.
type Config struct {
	// Box has the policy, with the [agent] table.
	Box   *box.Box
	Terms box.Terms
	// Job describes the agent in the log, and gives its commands their Dir and
	// Env. Its Timeout holds for each prompt, beside limits.timeout. Its streams
	// and Started are not used.
	Job box.Job
	// Continue takes up the box's last conversation.
	Continue bool
	// Flags are the keys that flags have set. The policy has them too; with
	// Continue, only they lead away from the conversation's server and model.
	Flags policy.AgentKeys
	// OnTerminal says that a person is there to be asked by a box that is joined.
	OnTerminal bool
	// Unattended is for a role in another command's work. The agent cannot ask a
	// user, and Continue passes its conversation over. It has no notes, through
	// which a builder could speak to its reviewer. It joins no live box.
	Unattended bool
	// Watch, if set, hears of all that happens, one event at a time.
	Watch func(Event)
}

// Event is a record that has been logged, a piece of a reply that is still coming,
// or the start of a request. Its text is redacted, and is the model's or the box's:
// escape it.
type Event struct {
	// Depth is 0 for the agent, 1 for its children, and so on.
	Depth  int
	Record journal.Event
	// Subject says what a journal.Call is about.
	Subject string
	// Text and Reasoning are void if a journal.Retry comes before the journal.Reply.
	Text, Reasoning string
	// Asking says that a request goes to the model. A record follows, whatever comes of it.
	Asking bool
}

// Agent is one conversation, and the box that it keeps or has joined until Close.
type Agent struct {
	config  Config
	model   *model
	session box.Venue
	kept    *box.Session // the same, unless another process keeps the box
	review  review
	launch  box.Launch
	began   time.Time
	tools   *tool.Set
	main    *conversation
	total   budget

	working  sync.Mutex // held through a prompt
	last     Outcome
	watching sync.Mutex
	life     context.Context
	end      context.CancelCauseFunc
	closed   func() (box.Result, error)
}

var errClosed = errors.New("the agent was stopped")

// Start brings the box up or joins it, and makes no request to the model yet. ctx bounds only
// the start. Unless it fails, the agent is to be closed.
func Start(ctx context.Context, c Config) (*Agent, error) {
	own := *c.Box
	own.RememberSecrets()
	c.Box = &own
	keys := c.Box.Policy.Config.Agent
	a := &Agent{config: c, began: time.Now(), total: budget{tokens: int(keys.MaxTokens), usd: float64(keys.MaxCost)}}
	a.life, a.end = context.WithCancelCause(context.Background())
	a.closed = sync.OnceValues(a.close)
	if err := a.start(ctx); err != nil {
		a.last = Outcome{Reason: Failed}
		_, closeErr := a.Close()
		return nil, errors.Join(err, closeErr)
	}
	return a, nil
}

func (a *Agent) start(ctx context.Context) (err error) {
	c := a.config
	if err := c.check(); err != nil {
		return err
	}
	if a.model, err = c.chooseModel(); err != nil {
		return err
	}
	// A profile would give the box a way to a provider, and it needs none.
	b, p := *c.Box, *c.Box.Policy
	b.Policy, p.Harness, p.YoloByFlag = &p, policy.NoHarness, false
	p.Env = slices.Concat(p.Env, policy.Variables(c.Job.Env))
	if err := a.model.refuseKeyIn(&b); err != nil {
		return err
	}
	c.Terms.Argv, c.Terms.Known = nil, append(slices.Clone(c.Terms.Known), a.model.Key())
	if err := a.enter(ctx, &b, c.Terms); err != nil {
		return err
	}
	a.review.log.Dir = b.Path
	// Only now can no other agent add to the conversation.
	a.main = &conversation{Agent: a, id: newID()}
	if c.Continue {
		if a.main.id, a.main.history, err = lastConversation(&b); err != nil {
			return err
		}
	}
	launch, err := a.session.Preside(c.Job)
	if err != nil {
		return err
	}
	a.launch = launch
	a.tools, err = tool.Open(ctx, tool.Config{Box: &b, Session: a.session, Dir: c.Job.Dir, Run: a.launch.Run, Vet: a.model.refuseKeyIn})
	if err != nil {
		return err
	}
	a.main.set = a.tools.With(a.main.ownTools(func(string) bool { return true })...)
	if c.Unattended {
		names := slices.DeleteFunc(a.main.toolNames(), func(name string) bool { return name == askTool || strings.HasPrefix(name, "note_") })
		if a.main.set, err = a.main.set.Narrow(names); err != nil { // it is closed with a.tools
			return err
		}
	}
	return a.main.begin(journal.Agent{Continued: c.Continue, Once: c.Unattended || p.Throwaway})
}

// enter joins the box if that is live, and else brings it up.
func (a *Agent) enter(ctx context.Context, b *box.Box, terms box.Terms) (err error) {
	c := a.config
	files := a.model.filesWithKey(b, c.Job.Dir)
	if !c.Unattended && !b.Policy.Throwaway {
		lodger, err := b.Lodge(ctx, box.Lodging{Argv: c.Job.Argv, Known: terms.Known, Hidden: files, Setup: terms.Setup, OnTerminal: c.OnTerminal})
		if err == nil {
			// Not among its terms, which refuse a box that has been given one of them.
			a.session = lodger
			for _, key := range keysInReach(b) {
				lodger.Know(key)
			}
		}
		if !errors.Is(err, box.ErrNotLive) {
			return err
		}
	}
	files = b.Unhidden(files)
	for _, file := range files {
		b.Notify(strings.TrimPrefix(file, b.Root+"/") + " holds the provider's key, so the box sees it as empty; move the key to `cordon secret set " + a.model.Kind().KeyName() + "`")
	}
	b.Policy.Hide = slices.Concat(b.Policy.Hide, files)
	terms.Known = slices.Concat(terms.Known, keysInReach(b))
	if a.kept, err = b.Open(ctx, terms); err == nil {
		a.session = a.kept
	}
	return err
}

func (c Config) check() error {
	switch {
	case c.Box.Uncontained():
		return fault.Usage("cordon agent needs a box with walls, and on the host backend its commands could read the key").Hint("use --backend native")
	case c.Continue && c.Box.Policy.Throwaway:
		return fault.Usage("--continue goes on with a box's work, and --rm starts from none").Hint("leave one out")
	case c.Continue:
		if exists, err := c.Box.Exists(); err == nil && !exists {
			return nothingToContinue(c.Box)
		}
	}
	return nil
}

// CheckPrompt refuses what cannot be a prompt.
func CheckPrompt(prompt string) error {
	switch {
	case len(prompt) > MaxPrompt:
		return fault.Usage("the prompt is longer than %s", text.Size(MaxPrompt)).Hint("put the text in a file of the project, and name that")
	case strings.Contains(prompt, "\x00"):
		return fault.Usage("the prompt holds a NUL, so it is not text")
	}
	return nil
}

// Prompt sends the user's message, and works until the model is done or something
// else stops it. After a Question, the message is the answer. An empty one has the
// agent go on. To end ctx interrupts this prompt only, and the agent can take another.
//
// Prompts take turns. There is an error if the reason is Failed.
func (a *Agent) Prompt(ctx context.Context, prompt string) (Outcome, error) {
	a.working.Lock()
	defer a.working.Unlock()
	err := errors.Join(CheckPrompt(prompt), a.Err())
	message := journal.Prompt{From: journal.FromUser, Text: prompt}
	if strings.TrimSpace(prompt) == "" {
		if message = (journal.Prompt{From: journal.FromCordon, Text: goOn}); len(a.main.asked) == 0 {
			err = fault.Usage("the prompt is empty")
		}
	}
	if err != nil {
		a.last = Outcome{Reason: Failed, Detail: err.Error()}
		return a.last, err
	}
	ctx, release := a.bounded(ctx)
	defer release()
	a.last, err = a.main.answer(ctx, message, &budget{turns: int(a.config.Box.Policy.Config.Agent.MaxTurns), parent: &a.total})
	return a.last, err
}

// bounded has ctx end with the agent, with its box, and at the time-out.
func (a *Agent) bounded(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var late <-chan time.Time
	limit := policy.Shortest(a.config.Job.Timeout, a.session.Policy().Limits.Timeout)
	if limit > 0 {
		late = time.After(time.Duration(limit))
	}
	go func() {
		select {
		case <-ctx.Done():
		case <-late:
			cancel(halt{OutOfTime, "it ran out of time after " + limit.String() + " (--timeout)"})
		case <-a.life.Done():
			cancel(errClosed)
		case <-a.session.Done():
			cancel(halt{Interrupted, "its box ended: " + a.session.Err().Error()})
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Err says why the agent can take no more prompts, or is nil.
func (a *Agent) Err() error {
	if err := context.Cause(a.life); err != nil {
		return err
	}
	return a.session.Err()
}

// Conversation is the id that the log's records have.
func (a *Agent) Conversation() string { return a.main.id }

// Recap is what the model last said or asked, also before the conversation was
// continued. It waits for a prompt that is under way.
func (a *Agent) Recap() string {
	a.working.Lock()
	defer a.working.Unlock()
	return a.main.recap
}

// Model names the model, and says whether its prices are known.
func (a *Agent) Model() (name string, priced bool) { return a.model.Model(), a.model.priced }

// Spent is what all prompts so far took. It waits for one that is under way.
func (a *Agent) Spent() journal.Usage {
	a.working.Lock()
	defer a.working.Unlock()
	return a.total.used
}

// Launch is the start record of the agent's run.
func (a *Agent) Launch() box.Launch { return a.launch }

// Session is the agent's box, or nil if it has joined one.
func (a *Agent) Session() *box.Session { return a.kept }

// Box names the agent's box.
func (a *Agent) Box() policy.BoxName { return a.config.Box.Name }

// Done is closed when the agent's box has ended.
func (a *Agent) Done() <-chan struct{} { return a.session.Done() }

// Desk is where the approvals that the policy asks for wait.
func (a *Agent) Desk() *approve.Desk { return a.session.Desk() }

// Close interrupts any prompt, ends every process in the box and seals the log.
// The result's ending is that of the last prompt.
func (a *Agent) Close() (box.Result, error) { return a.closed() }

func (a *Agent) close() (result box.Result, err error) {
	a.end(errClosed)
	a.working.Lock()
	defer a.working.Unlock()
	if a.model != nil {
		a.model.Close()
	}
	if a.session == nil {
		return result, nil
	}
	if a.tools != nil {
		err = a.tools.Close()
	}
	result, closeErr := a.session.Close()
	if result.Ending = a.last.ending(); a.launch.Run != "" {
		err = errors.Join(err, a.session.Record(a.launch.Run, journal.Exit{
			Code: result.Code, Reason: result.Reason, DurationMS: time.Since(a.began).Milliseconds(), Changes: result.Pending.Count(),
		}))
	}
	return result, errors.Join(err, closeErr)
}

func (a *Agent) show(e Event) {
	if a.config.Watch != nil {
		a.watching.Lock()
		defer a.watching.Unlock()
		a.config.Watch(e)
	}
}
