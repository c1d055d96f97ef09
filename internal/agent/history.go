package agent

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/provider"
)

// format is the version of a conversation's records.
const format = 1

// bytesPerToken is on the low side, so that estimates are on the high side.
const bytesPerToken = 3

// history is a conversation as its records make it. Nothing but apply changes it.
type history struct {
	messages []provider.Message
	// calls are those of the last reply.
	calls []call
	plan  []journal.PlanStep
	// asked is all that the user has said, and project the last word from the project.
	asked   []string
	project string
	// server is the latest record to say which model the conversation is with.
	server journal.Agent
	// recap is what the model last said, or asked of the user.
	recap string
	// filled is about how many tokens the next request has, and replies how many
	// replies there have been since the last compaction.
	filled, replies int
}

type call struct {
	provider.ToolCall
	begun  bool
	result *provider.ToolResult
}

func (h *history) apply(e journal.Event) {
	switch e := e.(type) {
	case journal.Agent:
		h.server = e
	case journal.Prompt:
		switch e.From {
		case journal.FromUser, journal.FromParent:
			h.asked = append(h.asked, e.Text)
		case journal.FromProject:
			h.project = e.Text
		}
		h.messages, h.calls = append(h.messages, provider.UserText(e.Text)), nil
		h.filled += len(e.Text) / bytesPerToken
	case journal.Reply:
		message := messageOf(e.Parts)
		h.messages, h.calls = append(h.messages, message), nil
		for _, c := range message.Calls() {
			h.calls = append(h.calls, call{ToolCall: c})
		}
		if len(h.calls) > 0 {
			h.messages = append(h.messages, provider.Message{Role: provider.User})
		}
		h.filled, h.replies, h.recap = e.Usage.Tokens(), h.replies+1, cmp.Or(message.Text(), h.recap)
	case journal.Stop:
		if Reason(e.Reason) == Question {
			h.recap = e.Detail
		}
	case journal.Call:
		if c := h.unanswered(e.ID); c != nil {
			c.begun = true
		}
	case journal.Result:
		h.answer(e)
	case journal.Plan:
		h.plan = e.Steps
	case journal.Compact:
		h.messages, h.calls = []provider.Message{provider.UserText(e.Text)}, nil
		h.filled, h.replies = len(e.Text)/bytesPerToken, 0
	}
}

func (h *history) unanswered(id string) *call {
	if i := slices.IndexFunc(h.calls, func(c call) bool { return c.ID == id && c.result == nil }); i >= 0 {
		return &h.calls[i]
	}
	return nil
}

// answer puts the results in the order of the calls, whichever ended first.
func (h *history) answer(e journal.Result) {
	c := h.unanswered(e.ID)
	if c == nil {
		return
	}
	c.result = &provider.ToolResult{CallID: e.ID, Text: e.Text, IsError: e.Failed}
	if e.Failed { // chat completions has no other way to say so
		c.result.Text = "Error: " + e.Text
	}
	var blocks []provider.Block
	for _, c := range h.calls {
		if c.result != nil {
			blocks = append(blocks, provider.Block{Result: c.result})
		}
	}
	h.messages[len(h.messages)-1].Blocks = blocks
	h.filled += len(e.Text) / bytesPerToken
}

// loose returns a result for each call that has none. why is for those that never began.
func (h *history) loose(why string) (results []journal.Result) {
	for _, c := range h.calls {
		r := journal.Result{ID: c.ID, Tool: c.Name, Failed: true, Unfinished: journal.CallSkipped, Text: "This call was not run: " + why + "."}
		if c.begun {
			r.Unfinished, r.Text = journal.CallCut, "This call was cut short: cordon ended while it ran. It may have done none, some or all of its work, and it has not been run again. Check the state before you repeat it."
		}
		if c.result == nil {
			results = append(results, r)
		}
	}
	return results
}

func messageOf(parts []journal.Part) provider.Message {
	m := provider.Message{Role: provider.Assistant}
	for _, p := range parts {
		var b provider.Block
		switch p.Kind {
		case journal.PartText:
			b.Text = p.Text
		case journal.PartCall:
			b.Call = &provider.ToolCall{ID: p.ID, Name: p.Tool, Arguments: p.Arguments, Extra: p.Data}
		default:
			b.Reasoning = &provider.Reasoning{Provider: provider.Kind(p.Provider), Type: p.Kind, Text: p.Text, Signature: p.Signature, Data: p.Data}
		}
		m.Blocks = append(m.Blocks, b)
	}
	return m
}

// lastConversation rebuilds the conversation that a user last had in a box.
func lastConversation(b *box.Box) (id string, h history, err error) {
	id, h, err = replay(b.Path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && id == "" {
		err = nothingToContinue(b)
	}
	return id, h, err
}

// replay passes over a conversation in which the user said nothing.
func replay(dir string) (id string, h history, err error) {
	var latest journal.Agent
	var its history
	newest := 0
	for r, err := range journal.Read(dir) {
		if err != nil {
			return "", history{}, err
		}
		if e, ok := r.Event.(journal.Agent); ok && e.Parent == "" && !e.Once && e.Conversation != id {
			latest, its = e, history{}
		} else if ok && e.Conversation == id {
			newest = max(newest, e.Format)
		}
		switch of := journal.ConversationOf(r.Event); of {
		case "":
		case id:
			h.apply(r.Event)
		case latest.Conversation:
			if its.apply(r.Event); len(its.asked) > 0 {
				id, h, newest = of, its, latest.Format
			}
		}
	}
	if newest > format {
		return "", history{}, fault.New("conversation %s was kept by a newer cordon (format %d; this one reads %d)", id, newest, format).
			Hint("upgrade cordon, or leave out --continue")
	}
	return id, h, nil
}

func nothingToContinue(b *box.Box) error {
	return fault.Usage("box %s has no conversation to continue", b.Name).Hint("leave out --continue, or name the box with --box NAME")
}
