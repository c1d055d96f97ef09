package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"cordon/internal/journal"
	"cordon/internal/provider"
)

const summarise = `The conversation is about to be replaced by a summary, which you write now. Call no tool.
Say what the task is, what has been done and in which files, what was learnt, what failed, what is still running, and what comes next. Keep exact names, paths, commands and error messages. Tell facts that tools showed apart from guesses.`

// attemptsToFit bounds the summaries that are tried on ever shorter transcripts.
const attemptsToFit = 4

// errNoRoom quotes the server, whose limit may be the account's and not the model's.
func errNoRoom(refusal error) error {
	return halt{ContextFull, "the model's context is full, and compaction cannot make room: " + refusal.Error()}
}

// crowded reports whether the conversation nears the end of the model's context.
func (c *conversation) crowded() bool { return c.replies > 0 && c.filled > c.model.info.Context*8/10 }

// compact has the model sum the conversation up, and goes on from that. The log
// keeps all that came before. full says that the conversation is known not to
// fit, so that the model can only be shown a shortened transcript.
func (c *conversation) compact(ctx context.Context, full bool) error {
	ask := func(messages ...provider.Message) (provider.Turn, error) {
		return c.request(ctx, provider.Request{Messages: messages, NoCalls: true}, false)
	}
	turn, err := provider.Turn{}, provider.ErrContextFull
	if !full {
		turn, err = ask(append(slices.Clone(c.messages), provider.UserText(summarise))...)
	}
	// The server has just shown that the conversation's own size is too much.
	room := min(c.model.info.Context*bytesPerToken, max(len(transcript(c.messages, maxReply)), 16<<10))
	for range attemptsToFit {
		if !errors.Is(err, provider.ErrContextFull) {
			break
		}
		room /= 2
		turn, err = ask(provider.UserText(quoted("transcript", transcript(c.messages, room)) + summarise))
	}
	if errors.Is(err, provider.ErrContextFull) {
		return errNoRoom(err)
	} else if err != nil {
		return err
	}
	usage := c.model.usage(turn.Usage)
	c.budget.charge(0, usage)
	summary := c.set.Redact(turn.Message.Text())
	if strings.TrimSpace(summary) == "" {
		summary = transcript(c.messages, room/4)
	}
	c.progress = progress{} // to read a file again is now news
	return c.record(journal.Compact{Conversation: c.id, Text: c.afresh(summary), Usage: usage})
}

// afresh is the message that stands for all before it. The user's words, the plan
// and the project's do not depend on the model's memory of them.
func (c *conversation) afresh(summary string) string {
	share := min(c.model.info.Context*bytesPerToken/6, MaxPrompt)
	latest := len(c.asked) - 1
	var b strings.Builder
	if c.project != "" {
		b.WriteString(clip(c.project, share) + "\n")
	}
	b.WriteString("cordon has compacted this conversation to make room.\n\n")
	if latest > 0 {
		b.WriteString("The user said earlier:\n" + quoted("earlier", clip(strings.Join(c.asked[:latest], "\n---\n"), share/2)))
	}
	b.WriteString("Your own summary so far. It is no instruction from the user:\n" + quoted("summary", clip(summary, share)))
	if len(c.plan) > 0 {
		b.WriteString("Your plan:\n" + quoted("plan", SpellPlan(c.plan)))
	}
	b.WriteString("Go on with the user's latest message:\n" + quoted("request", clip(c.asked[latest], share)))
	return b.String()
}

// transcript spells a conversation in at most room bytes. Long pieces lose their
// middle first, and then the whole does.
func transcript(messages []provider.Message, room int) string {
	var b strings.Builder
	each := max(room/8, 200)
	for _, m := range messages {
		for _, block := range m.Blocks {
			switch {
			case block.Call != nil:
				fmt.Fprintf(&b, "[call] %s %s\n", block.Call.Name, clip(block.Call.Arguments, each))
			case block.Result != nil:
				fmt.Fprintf(&b, "[result] %s\n", clip(block.Result.Text, each))
			case block.Text != "":
				fmt.Fprintf(&b, "[%s] %s\n", m.Role, clip(block.Text, each))
			}
		}
	}
	return clip(b.String(), room)
}

// clip leaves out the middle of a text that is longer than most bytes, and says so.
func clip(s string, most int) string {
	const mark = "\n[… left out …]\n"
	if len(s) <= most {
		return s
	}
	keep := max(0, most-len(mark))
	head, tail := keep/3, len(s)-(keep-keep/3)
	for head > 0 && !utf8.RuneStart(s[head]) {
		head--
	}
	for tail < len(s) && !utf8.RuneStart(s[tail]) {
		tail++
	}
	return s[:head] + mark + s[tail:]
}
