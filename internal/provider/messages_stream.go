package provider

import (
	"cmp"
	"encoding/json"
	"slices"
)

type messagesEvent struct {
	Type    string
	Index   int
	Message struct {
		Model string
		Usage messagesUsage
	}
	Block messagesPiece `json:"content_block"`
	Delta messagesPiece
	Usage messagesUsage
}

// messagesPiece is the start of a block, or a delta.
type messagesPiece struct {
	Type, Text, Thinking, Signature, Data, ID, Name string

	Input json.RawMessage
	JSON  string `json:"partial_json"`
	Stop  string `json:"stop_reason"`
}

type messagesUsage struct {
	Input      int `json:"input_tokens"`
	Output     int `json:"output_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
}

// update applies counts, which are totals so far where they are given.
func (u messagesUsage) update(old Usage) Usage {
	return Usage{
		Input: tokens(cmp.Or(u.Input, old.Input)), Output: tokens(cmp.Or(u.Output, old.Output)),
		CacheRead: tokens(cmp.Or(u.CacheRead, old.CacheRead)), CacheWrite: tokens(cmp.Or(u.CacheWrite, old.CacheWrite)),
	}
}

func (messages) decode(events *eventReader, d *draft) error {
	open := map[int]*part{}
	for {
		name, data, err := events.next()
		if err != nil {
			return err
		}
		var e messagesEvent
		err = json.Unmarshal(data, &e)
		switch kind := cmp.Or(e.Type, name); {
		case kind == "error" || name == "error":
			return reported(0, data)
		case kind != "" && !slices.Contains([]string{"message_start", "content_block_start", "content_block_delta", "content_block_stop", "message_delta", "message_stop"}, kind):
			// A ping, or a type that was added later.
		case err != nil || kind == "":
			return malformed("not an event of this API: %s", data)
		case kind == "message_stop":
			if d.stop == "" || len(open) > 0 && d.stop == StopEnd {
				return &failure{kind: ErrCut, message: "the message stopped unfinished"}
			}
			return nil
		default:
			if err := cmp.Or(e.apply(kind, open, d), d.checkSize()); err != nil {
				return err
			}
		}
	}
}

func (e *messagesEvent) apply(kind string, open map[int]*part, d *draft) error {
	p := open[e.Index]
	switch kind {
	case "message_start":
		if len(d.parts) > 0 {
			return &failure{kind: ErrCut, message: "a second message began inside the first"}
		}
		d.model, d.usage = e.Message.Model, e.Message.Usage.update(d.usage)
	case "message_delta":
		switch d.usage = e.Usage.update(d.usage); e.Delta.Stop {
		case "":
		case "schema_enforcement_failed": // its calls must not be run
			return &failure{kind: ErrUnavailable, message: "the stop_reason is " + e.Delta.Stop}
		default:
			d.stop = stopOf(e.Delta.Stop)
		}
	case "content_block_start":
		if p != nil {
			return malformed("block %d began twice", e.Index)
		}
		open[e.Index] = e.Block.begin(d)
	case "content_block_stop":
		delete(open, e.Index)
	case "content_block_delta":
		if p == nil {
			return malformed("a delta for block %d, which is not open", e.Index)
		}
		switch {
		case p.Call != nil:
			d.write(p, e.Delta.JSON)
		case p.Reasoning != nil:
			d.write(p, e.Delta.Thinking)
			p.Reasoning.Signature = cmp.Or(d.keep(e.Delta.Signature), p.Reasoning.Signature)
		default:
			d.write(p, e.Delta.Text)
		}
	}
	return nil
}

func (b messagesPiece) begin(d *draft) (p *part) {
	switch b.Type {
	case "tool_use":
		p = d.begin(Block{Call: &ToolCall{ID: d.keep(b.ID), Name: d.keep(b.Name), Arguments: d.keep(string(b.Input))}})
		if b.Name != "" {
			d.report(Event{Call: b.Name})
		}
	case "thinking", "redacted_thinking":
		p = d.begin(Block{Reasoning: &Reasoning{Provider: Anthropic, Type: b.Type, Signature: d.keep(b.Signature), Data: d.keep(b.Data)}})
		d.write(p, b.Thinking)
	default:
		p = d.begin(Block{})
		p.ignore = b.Type != "text"
		d.write(p, b.Text)
	}
	return p
}

// stopOf reads either API's reason for the end of a turn.
func stopOf(reason string) Stop {
	switch reason {
	case "max_tokens", "length":
		return StopLength
	case "model_context_window_exceeded", "model_length":
		return StopContext
	case "refusal", "content_filter":
		return StopRefusal
	}
	return StopEnd // or StopTools, which the calls themselves decide
}
