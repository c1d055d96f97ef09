package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
)

type chatChunk struct {
	Model, Object string
	Error         json.RawMessage
	Choices       []struct {
		Index  int
		Delta  chatDelta
		Finish string `json:"finish_reason"`
	}
	Usage *struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
		Details    struct {
			Cached  int `json:"cached_tokens"`
			Written int `json:"cache_write_tokens"`
		} `json:"prompt_tokens_details"`
	}
}

type chatDelta struct {
	Content, Refusal, Reasoning string

	ReasoningContent string          `json:"reasoning_content"`
	Calls            []chatCallDelta `json:"tool_calls"`
}

type chatCallDelta struct {
	Index    *int
	ID       string
	Extra    json.RawMessage `json:"extra_content"`
	Function struct {
		Name      string
		Arguments json.RawMessage // a string, but some servers send the object
	}
}

// chatStream puts deltas where they belong.
type chatStream struct {
	*draft
	text, reasoning, lastCall *part
	calls                     map[int]*part
	finishedAt                int // the size at the last finish_reason; some servers go on after one
	refused                   bool
}

func (chat) decode(events *eventReader, d *draft) error {
	s := chatStream{draft: d, calls: map[int]*part{}}
	for {
		name, data, err := events.next()
		_, broken := errors.AsType[*failure](err)
		ended := err != nil && !broken || string(bytes.TrimSpace(data)) == "[DONE]"
		switch {
		case ended && d.stop != "" && (err == nil || d.size == s.finishedAt): // the turn is whole, though its usage may be lost
			return nil
		case err != nil:
			return err
		case ended:
			return &failure{kind: ErrCut, message: "the stream ended without a finish_reason"}
		}
		var chunk chatChunk
		err = json.Unmarshal(data, &chunk)
		switch {
		case name == "error" || given(chunk.Error) || chunk.Object == "error":
			return reported(0, data)
		case name != "" && name != "message" && (err != nil || len(chunk.Choices) == 0):
			continue // a keep-alive
		case err != nil:
			return malformed("not a chunk of this API: %s", data)
		}
		if err := cmp.Or(s.apply(chunk), d.checkSize()); err != nil {
			return err
		}
	}
}

func given(value json.RawMessage) bool { return value != nil && string(value) != "null" }

func (s *chatStream) apply(chunk chatChunk) error {
	s.model = cmp.Or(chunk.Model, s.model)
	if u := chunk.Usage; u != nil {
		cached := min(tokens(u.Details.Cached), tokens(u.Prompt))
		written := min(tokens(u.Details.Written), tokens(u.Prompt)-cached)
		s.usage = Usage{Input: tokens(u.Prompt) - cached - written, CacheRead: cached, CacheWrite: written, Output: tokens(u.Completion)}
	}
	for _, choice := range chunk.Choices {
		if choice.Index != 0 {
			continue
		}
		s.delta(choice.Delta)
		switch choice.Finish {
		case "":
		case "error", "abort", "insufficient_system_resource":
			return &failure{kind: ErrUnavailable, message: "the finish_reason is " + choice.Finish}
		default:
			if s.stop, s.finishedAt = stopOf(choice.Finish), s.size; s.refused {
				s.stop = StopRefusal
			}
		}
	}
	return nil
}

func (s *chatStream) delta(d chatDelta) {
	// A server that sends both fields sends the same words in each.
	if thought := cmp.Or(d.ReasoningContent, d.Reasoning); thought != "" {
		if s.reasoning == nil {
			s.reasoning = s.begin(Block{Reasoning: &Reasoning{Provider: OpenAI, Type: "reasoning_content"}})
			if d.ReasoningContent == "" {
				s.reasoning.Reasoning.Type = "reasoning"
			}
		}
		s.write(s.reasoning, thought)
	}
	if words := d.Content + d.Refusal; words != "" {
		if s.refused = s.refused || d.Refusal != ""; s.text == nil {
			s.text = s.begin(Block{})
		}
		s.write(s.text, words)
	}
	for _, c := range d.Calls {
		p := s.callFor(c)
		if p.Call.ID == "" {
			p.Call.ID = s.keep(c.ID)
		}
		if p.Call.Name == "" && c.Function.Name != "" {
			p.Call.Name = s.keep(c.Function.Name)
			s.report(Event{Call: p.Call.Name})
		}
		if given(c.Extra) {
			p.Call.Extra = s.keep(string(c.Extra))
		}
		var arguments string
		if json.Unmarshal(c.Function.Arguments, &arguments) != nil {
			arguments = string(c.Function.Arguments)
		}
		s.write(p, arguments)
	}
}

// callFor returns the call that a delta continues, or a new one. The index says
// which, but some servers leave it out, or give every call the same.
func (s *chatStream) callFor(c chatCallDelta) *part {
	p := s.lastCall
	if c.Index != nil {
		p = s.calls[*c.Index]
	}
	if p == nil || c.begins(p) {
		p = s.begin(Block{Call: &ToolCall{}})
	}
	if s.lastCall = p; c.Index != nil {
		s.calls[*c.Index] = p
	}
	return p
}

// begins reports whether c starts another call where p was.
func (c chatCallDelta) begins(p *part) bool {
	switch {
	case c.Function.Name == "" || p.Call.Name == "":
		return false
	case c.ID != p.Call.ID && c.ID != "" || c.Function.Name != p.Call.Name:
		return true
	}
	// The same name and id: a repeat in each delta, unless a new object opens
	// after a closed one.
	opens := bytes.HasPrefix(bytes.TrimPrefix(c.Function.Arguments, []byte(`"`)), []byte("{"))
	sofar := p.text.String()
	return opens && sofar != "" && sofar[len(sofar)-1] == '}' && json.Valid([]byte(sofar))
}
