package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"

	"cordon/internal/agent/tool"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/provider"
)

// conversation is the agent's own, or that of a child.
type conversation struct {
	*Agent
	id    string
	depth int
	set   *tool.Set

	recording sync.Mutex
	history
	introduced bool

	// These are of the prompt under way.
	budget   *budget
	progress progress
	said     string
	question string
}

func newID() string { return strings.ToLower(rand.Text()[:12]) }

// record logs a step, and only then takes it.
func (c *conversation) record(e journal.Event) error { return c.recordAbout(e, "") }

func (c *conversation) recordAbout(e journal.Event, subject string) error {
	c.recording.Lock()
	defer c.recording.Unlock()
	if err := c.session.Record(c.launch.Run, e); err != nil {
		return err
	}
	c.apply(e)
	c.show(Event{Depth: c.depth, Record: e, Subject: subject})
	return nil
}

func (c *conversation) tell(from, text string) error {
	return c.record(journal.Prompt{Conversation: c.id, From: from, Text: c.set.Redact(strings.ToValidUTF8(text, "\uFFFD"))})
}

// begin opens the conversation in the log, and settles what a killed cordon left.
func (c *conversation) begin(e journal.Agent) error {
	e.Conversation, e.Format, e.System = c.id, format, c.system()
	e.Provider, e.Host, e.Model, e.Tools = string(c.model.Kind()), c.model.Host(), c.set.Redact(c.model.Model()), c.toolNames()
	e.BaseURL = c.set.Redact(c.model.urlToKeep(c.config.Flags.BaseURL))
	if err := c.record(e); err != nil {
		return err
	}
	return c.settle("cordon ended first")
}

// introduce tells the model of the project, unless it has been told the same. It
// waits for the first prompt, since reading a file may need a person's approval.
func (c *conversation) introduce(ctx context.Context) error {
	if c.introduced {
		return nil
	}
	about, err := c.aboutProject(ctx)
	if c.introduced = err == nil; err != nil || about == c.project || about == "" {
		return err
	}
	return c.tell(journal.FromProject, about)
}

func (c *conversation) toolNames() (names []string) {
	for _, t := range c.set.Definitions() {
		names = append(names, t.Name)
	}
	return names
}

// settle answers each call that has no result. No call is ever taken up again.
func (c *conversation) settle(why string) error {
	for _, r := range c.loose(why) {
		r.Conversation = c.id
		if err := c.record(r); err != nil {
			return err
		}
	}
	return nil
}

// answer works on one prompt, and logs why it stopped.
func (c *conversation) answer(ctx context.Context, prompt journal.Prompt, b *budget) (Outcome, error) {
	c.budget, c.progress, c.said, c.question = b, progress{}, "", ""
	err := c.settle("cordon could not write its log")
	if err == nil { // the prompt is kept even if the introduction is interrupted
		err = errors.Join(c.introduce(ctx), c.reportReview(), c.tell(prompt.From, prompt.Text))
	}
	for err == nil {
		err = c.turn(ctx)
	}
	end, halted := errors.AsType[halt](err)
	if !halted && ctx.Err() != nil {
		if end, halted = errors.AsType[halt](context.Cause(ctx)); !halted {
			end, halted = halt{Interrupted, "it was interrupted"}, true
		}
	}
	if halted {
		err = nil
	} else {
		// A server's own words are in it.
		end = halt{Failed, c.set.Redact(err.Error())}
		err = fault.New("%s", end.detail).Hint("%s", c.set.Redact(fault.HintOf(err)))
	}
	o := Outcome{Reason: end.reason, Detail: end.detail, Text: c.said, Turns: b.taken, Usage: b.used}
	logErr := c.settle("the agent stopped first (" + string(o.Reason) + ")")
	if logErr == nil {
		logErr = c.record(journal.Stop{Conversation: c.id, Reason: string(o.Reason), Detail: o.Detail, Turns: o.Turns, Usage: o.Usage})
	}
	if logErr != nil && err == nil {
		o.Reason, o.Detail, err = Failed, logErr.Error(), logErr
	}
	return o, err
}

// turn gets one reply and acts on it. It returns nil if another is to follow.
func (c *conversation) turn(ctx context.Context) error {
	turn, err := c.nextReply(ctx)
	if err != nil {
		return err
	}
	calls := turn.Message.Calls()
	cut := turn.Stop == provider.StopLength || turn.Stop == provider.StopContext
	switch {
	case turn.Stop == provider.StopRefusal:
		return halt{Refused, "the model refused to go on"}
	case len(calls) == 0 && !cut:
		return halt{reason: Done}
	case len(calls) == 0:
		c.progress.note(turn.Message.Text())
		err = c.tell(journal.FromCordon, cutOff)
	case cut: // its last call may look whole, and not be
		c.progress.note("cut off", calls[len(calls)-1].Name)
		if err = c.carryOut(ctx, calls[:len(calls)-1]); err == nil {
			err = c.settle("your reply reached its limit on tokens in the middle of it. Do the work in smaller pieces")
		}
	default:
		err = c.carryOut(ctx, calls)
	}
	if err != nil {
		return err
	}
	if turn.Stop == provider.StopContext {
		if err := c.compact(ctx, true); err != nil {
			return err
		}
	}
	switch stale := c.progress.endTurn(); {
	case c.question != "":
		return halt{Question, c.question}
	case stale == staleBeforeStop:
		return halt{NoProgress, fmt.Sprintf("it made no progress: %d turns in a row only repeated earlier calls, with the same results", stale)}
	case stale == staleBeforeWarning:
		return c.tell(journal.FromCordon, circling)
	}
	return nil
}

// nextReply asks the model, with a compaction first if that is needed, and logs
// the reply. It returns the reply unredacted.
func (c *conversation) nextReply(ctx context.Context) (provider.Turn, error) {
	if c.crowded() {
		if err := c.compact(ctx, false); err != nil {
			return provider.Turn{}, err
		}
	}
	turn, err := c.request(ctx, provider.Request{Messages: c.messages}, true)
	if errors.Is(err, provider.ErrContextFull) && (c.replies > 0 || len(c.asked) > 1) {
		if err = c.compact(ctx, true); err == nil {
			turn, err = c.request(ctx, provider.Request{Messages: c.messages}, true)
		}
	}
	if errors.Is(err, provider.ErrContextFull) {
		err = errNoRoom(err)
	}
	if err != nil {
		return turn, err
	}
	reply, err := c.replyOf(turn)
	c.budget.charge(1, reply.Usage)
	if logErr := c.record(reply); logErr != nil || err != nil {
		return turn, errors.Join(logErr, err)
	}
	c.said = c.set.Redact(messageOf(reply.Parts).Text())
	return turn, nil
}

// request sends one request, if the budget has room, and logs each failed attempt.
func (c *conversation) request(ctx context.Context, r provider.Request, shown bool) (provider.Turn, error) {
	if err := errors.Join(context.Cause(ctx), c.budget.spent()); err != nil {
		return provider.Turn{}, err
	}
	r.System, r.Tools, r.MaxTokens = c.system(), c.set.Definitions(), c.model.maxOutput
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	live := liveText{redact: c.set.Redact, show: func(e Event) {
		if e.Depth = c.depth; shown {
			c.show(e)
		}
	}}
	c.show(Event{Asking: true})
	turn, err := c.model.Stream(ctx, r, func(e provider.Event) {
		if e.Retry == nil {
			live.add(e)
			return
		}
		live.drop()
		retry := journal.Retry{Conversation: c.id, Error: c.set.Redact(e.Retry.Err.Error()), WaitMS: e.Retry.Wait.Milliseconds(), Usage: c.model.usage(e.Retry.Usage)}
		c.budget.charge(0, retry.Usage)
		if err := errors.Join(c.record(retry), c.budget.spent()); err != nil {
			cancel(err)
		}
	})
	if err == nil {
		live.flush()
		return turn, nil
	}
	c.budget.charge(0, c.model.usage(turn.Usage))
	return turn, cmp.Or(context.Cause(ctx), err)
}
