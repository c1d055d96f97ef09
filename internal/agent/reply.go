package agent

import (
	"strings"

	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/provider"
	"cordon/internal/text"
)

// No byte takes more than eight to spell in the log, so these keep a reply
// within a record. They are far beyond what any model writes.
const (
	maxReply = journal.MaxRecord / 16
	maxParts = 1024
)

// replyOf returns a turn as the log has it. If that is too large, the record has
// only its usage, and there is an error.
func (c *conversation) replyOf(turn provider.Turn) (journal.Reply, error) {
	reply := journal.Reply{Conversation: c.id, Stop: string(turn.Stop), Usage: c.model.usage(turn.Usage)}
	parts := partsOf(turn.Message, c.set.Redact, c.set.RedactJSON)
	size := 0
	for _, p := range parts {
		size += len(p.Text) + len(p.ID) + len(p.Tool) + len(p.Arguments) + len(p.Signature) + len(p.Data)
	}
	if size > maxReply || len(parts) > maxParts {
		return reply, fault.New("the model's reply has %s in %d parts, and at most %s in %d can be kept; none of it was acted on",
			text.Size(int64(size)), len(parts), text.Size(maxReply), maxParts).Hint("lower agent.max_output")
	}
	reply.Parts = parts
	return reply, nil
}

func partsOf(m provider.Message, redact func(string) string, redactJSON func([]byte) []byte) (parts []journal.Part) {
	clean := func(s string) bool { return redact(s) == s }
	for _, b := range m.Blocks {
		switch r := b.Reasoning; {
		case b.Call != nil:
			p := journal.Part{Kind: journal.PartCall, ID: redact(b.Call.ID), Tool: redact(b.Call.Name), Arguments: string(redactJSON([]byte(b.Call.Arguments)))}
			if clean(b.Call.Extra) {
				p.Data = b.Call.Extra
			}
			parts = append(parts, p)
		case r != nil:
			// A provider refuses signed reasoning that was altered, so it stays or goes whole.
			if clean(r.Text) && clean(r.Signature) && clean(r.Data) {
				parts = append(parts, journal.Part{Kind: r.Type, Provider: string(r.Provider), Text: r.Text, Signature: r.Signature, Data: r.Data})
			}
		case len(parts) > 0 && parts[len(parts)-1].Kind == journal.PartText: // a secret may span the two
			last := &parts[len(parts)-1]
			last.Text = redact(last.Text + b.Text)
		case b.Text != "":
			parts = append(parts, journal.Part{Kind: journal.PartText, Text: redact(b.Text)})
		}
	}
	return parts
}

// liveText passes on a reply as it comes. It holds back an unfinished word, so
// that the redactor sees a key whole.
type liveText struct {
	redact    func(string) string
	show      func(Event)
	held      string
	reasoning bool
}

func (l *liveText) add(e provider.Event) {
	if reasoning := e.Reasoning != ""; reasoning != l.reasoning || e.Call != "" {
		l.flush()
		l.reasoning = reasoning
	}
	const longestWord = 4096
	l.held += e.Text + e.Reasoning
	whole := strings.TrimRightFunc(l.held, func(r rune) bool { return '!' <= r && r <= '~' })
	if len(l.held)-len(whole) > longestWord {
		whole = l.held
	}
	l.emit(len(whole))
}

func (l *liveText) flush() { l.emit(len(l.held)) }

func (l *liveText) drop() { l.held = "" }

func (l *liveText) emit(n int) {
	piece := l.redact(l.held[:n])
	switch l.held = l.held[n:]; {
	case n == 0:
	case l.reasoning:
		l.show(Event{Reasoning: piece})
	default:
		l.show(Event{Text: piece})
	}
}
