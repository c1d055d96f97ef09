package provider

import (
	"cmp"
	"crypto/rand"
	"strings"
)

const (
	maxAnswer = 8 << 20
	maxParts  = 1024
	maxCount  = 1 << 30 // of tokens
	// bytesPerToken is for a server that counts nothing.
	bytesPerToken = 4
)

// draft is a turn that is being streamed.
type draft struct {
	report func(Event)
	parts  []*part
	size   int
	stop   Stop
	usage  Usage
	model  string
}

// part is a block whose text, or arguments, are still coming.
type part struct {
	Block
	text   strings.Builder
	ignore bool // of a type that this client does not know
}

func (d *draft) begin(b Block) *part {
	p := &part{Block: b}
	d.parts = append(d.parts, p)
	return p
}

func (d *draft) write(p *part, s string) {
	if s == "" || p.ignore {
		return
	}
	p.text.WriteString(d.keep(s))
	if p.Reasoning != nil {
		d.report(Event{Reasoning: s})
	} else if p.Call == nil {
		d.report(Event{Text: s})
	}
}

// keep counts s towards the turn's size.
func (d *draft) keep(s string) string {
	d.size += len(s)
	return s
}

func (d *draft) checkSize() error {
	if d.size > maxAnswer || len(d.parts) > maxParts {
		return malformed("the answer has more than %d MiB or %d parts", maxAnswer>>20, maxParts)
	}
	return nil
}

// tokens keeps a server's count within what a budget can add up.
func tokens(n int) int { return min(max(n, 0), maxCount) }

// turn finishes the draft as the answer to r, which took so many bytes to send.
func (d *draft) turn(r Request, sent int) Turn {
	taken := map[string]bool{"": true}
	for _, m := range r.Messages {
		for _, call := range m.Calls() {
			taken[call.ID] = true
		}
	}
	t := Turn{Message: Message{Role: Assistant}, Stop: d.stop, Usage: d.usage, Model: d.model}
	for _, p := range d.parts {
		switch text := p.text.String(); {
		case p.Call != nil:
			if taken[p.Call.ID] {
				p.Call.ID = "call_" + rand.Text()
			}
			if taken[p.Call.ID] = true; strings.TrimSpace(text) == "" {
				text = cmp.Or(p.Call.Arguments, "{}")
			}
			p.Call.Arguments = text
			if t.Stop == StopEnd { // as several local servers say after a call
				t.Stop = StopTools
			}
		case p.Reasoning != nil:
			p.Reasoning.Text = text
		case text == "":
			continue
		default:
			p.Text = text
		}
		t.Message.Blocks = append(t.Message.Blocks, p.Block)
	}
	if t.Usage.Total() == 0 {
		t.Usage = Usage{Input: sent/bytesPerToken + 1, Output: d.size/bytesPerToken + 1, Estimated: true}
	}
	return t
}
