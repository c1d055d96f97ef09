package mockmodel

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// messagesStage plays a Script on Anthropic Messages.
type messagesStage struct{}

type messagesBlock struct {
	Type      string          `json:"type"`
	Text      *string         `json:"text,omitempty"`
	Thinking  *string         `json:"thinking,omitempty"`
	Signature *string         `json:"signature,omitempty"`
	Data      string          `json:"data,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	JSON      *string         `json:"partial_json,omitempty"`
	UseID     string          `json:"tool_use_id,omitempty"`
	Content   json.RawMessage `json:"content,omitempty"`
	IsError   bool            `json:"is_error,omitempty"`
	Cache     *struct{}       `json:"cache_control,omitempty"`
}

type messagesRequest struct {
	Model     string
	MaxTokens int `json:"max_tokens"`
	Stream    bool
	System    json.RawMessage
	Choice    struct{ Type string } `json:"tool_choice"`
	Tools     []struct {
		Name   string
		Schema struct{ Type string } `json:"input_schema"`
	}
	Messages []struct {
		Role    string
		Content json.RawMessage
	}
}

func (messagesStage) check(a *Asked) error {
	var req messagesRequest
	if err := json.Unmarshal(a.Body, &req); err != nil {
		return err
	}
	a.Model, a.System, a.NoCalls = req.Model, textOf(req.System), req.Choice.Type == "none"
	switch {
	case a.Header.Get("Anthropic-Version") == "":
		return errors.New("anthropic-version: header is required")
	case req.Model == "" || req.MaxTokens < 1 || !req.Stream || len(req.Messages) == 0:
		return errors.New("model, max_tokens, stream and messages are required")
	case req.Messages[len(req.Messages)-1].Role != "user":
		return errors.New("the conversation must end with a user message")
	case req.Choice.Type != "" && len(req.Tools) == 0:
		return errors.New("tool_choice needs tools")
	case bytes.Count(a.Body, []byte(`"cache_control":{"type":"ephemeral"`)) > 4:
		return errors.New("at most 4 blocks may have cache_control")
	}
	for _, tool := range req.Tools {
		if err := a.offer(tool.Name, tool.Schema.Type); err != nil {
			return err
		}
	}
	c := messagesCheck{Asked: a}
	for i, m := range req.Messages {
		if err := c.message(m.Role, m.Content); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
	}
	return nil
}

type messagesCheck struct {
	*Asked
	open openCalls
	ids  []string
}

func (c *messagesCheck) message(role string, content json.RawMessage) error {
	var blocks []messagesBlock
	if text := ""; json.Unmarshal(content, &text) == nil {
		blocks = []messagesBlock{{Type: "text", Text: &text}}
	} else if err := json.Unmarshal(content, &blocks); err != nil {
		return err
	}
	if len(blocks) == 0 || role != "user" && role != "assistant" {
		return errors.New("a message needs content, and the role user or assistant")
	}
	for ; role == "user" && len(blocks) > 0 && blocks[0].Type == "tool_result"; blocks = blocks[1:] {
		result := ToolResult{textOf(blocks[0].Content), blocks[0].IsError}
		if result.IsError && result.Text == "" {
			return errors.New("content cannot be empty if is_error is true")
		}
		if err := c.open.answer(blocks[0].UseID); err != nil {
			return err
		}
		c.Results = append(c.Results, result)
	}
	if err := c.open.settled(); err != nil {
		return err
	}
	said := Said{Role: role}
	for _, b := range blocks {
		if err := c.block(&said, b); err != nil {
			return err
		}
	}
	if n := len(blocks); n > 0 && strings.HasSuffix(blocks[n-1].Type, "thinking") {
		return errors.New("the final block in an assistant message cannot be thinking")
	}
	c.Messages = append(c.Messages, said)
	return nil
}

func (c *messagesCheck) block(said *Said, b messagesBlock) error {
	switch said.Role + " " + b.Type {
	case "user text", "assistant text":
		if b.Text == nil || strings.TrimSpace(*b.Text) == "" {
			return errors.New("text content blocks must contain non-whitespace text")
		}
		said.Text += *b.Text
	case "assistant thinking":
		if b.Thinking == nil || b.Signature == nil || *b.Signature != sign(*b.Thinking) || b.Cache != nil {
			return errors.New("invalid `signature` in `thinking` block")
		}
		said.Reasoning += *b.Thinking
	case "assistant redacted_thinking":
		if b.Data != sign("redacted") || b.Cache != nil {
			return errors.New("invalid `data` in `redacted_thinking` block")
		}
	case "assistant tool_use":
		if !isName(b.ID, 256) || slices.Contains(c.ids, b.ID) || b.Name == "" || !bytes.HasPrefix(b.Input, []byte("{")) {
			return errors.New("tool_use needs a unique id, a name, and an input that is a dictionary")
		}
		c.open, c.ids = append(c.open, b.ID), append(c.ids, b.ID)
		said.Calls = append(said.Calls, Call{b.Name, string(b.Input)})
	default:
		return fmt.Errorf("a %q block cannot stand here", b.Type)
	}
	return nil
}

func (messagesStage) play(a Asked, s Step) (content, end []event) {
	type blockEvent struct {
		Type  string         `json:"type"`
		Index int            `json:"index"`
		Block *messagesBlock `json:"content_block,omitempty"`
		Delta *messagesBlock `json:"delta,omitempty"`
	}
	content = []event{{"message_start", fmt.Sprintf(`{"type":"message_start","message":{"id":"msg_%d","type":"message",`+
		`"role":"assistant","model":%s,"content":[],"stop_reason":null,"usage":{"input_tokens":%d,`+
		`"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,"output_tokens":1}}}`,
		a.N, encode(a.Model), s.Usage.Input, s.Usage.CacheRead, s.Usage.CacheWrite)}, {"ping", `{"type":"ping"}`}}
	index := 0
	add := func(e blockEvent) { e.Index = index; content = append(content, event{e.Type, e}) }
	block := func(start messagesBlock, text string, delta func(*string) messagesBlock, last ...messagesBlock) {
		add(blockEvent{Type: "content_block_start", Block: &start})
		for _, piece := range pieces(text) {
			add(blockEvent{Type: "content_block_delta", Delta: new(delta(&piece))})
		}
		for _, d := range last {
			add(blockEvent{Type: "content_block_delta", Delta: &d})
		}
		add(blockEvent{Type: "content_block_stop"})
		index++
	}
	if s.Reasoning != "" {
		block(messagesBlock{Type: "thinking", Thinking: new(""), Signature: new("")}, s.Reasoning,
			func(p *string) messagesBlock { return messagesBlock{Type: "thinking_delta", Thinking: p} },
			messagesBlock{Type: "signature_delta", Signature: new(sign(s.Reasoning))})
	}
	if s.Redacted {
		block(messagesBlock{Type: "redacted_thinking", Data: sign("redacted")}, "", nil)
	}
	if s.Text != "" {
		block(messagesBlock{Type: "text", Text: new("")}, s.Text,
			func(p *string) messagesBlock { return messagesBlock{Type: "text_delta", Text: p} })
	}
	stop := "end_turn"
	for i, call := range s.Calls {
		stop = "tool_use"
		block(messagesBlock{Type: "tool_use", ID: callID("toolu", a, i), Name: call.Name, Input: []byte("{}")}, call.Arguments,
			func(p *string) messagesBlock { return messagesBlock{Type: "input_json_delta", JSON: p} })
	}
	if s.Truncated {
		stop = "max_tokens"
	}
	return content, []event{
		{"message_delta", fmt.Sprintf(`{"type":"message_delta","delta":{"stop_reason":%q},"usage":{"output_tokens":%d}}`, stop, s.Usage.Output)},
		{"message_stop", `{"type":"message_stop"}`},
	}
}

func (messagesStage) failure(f Fault, message string) (int, event) {
	status, kind := http.StatusBadRequest, "invalid_request_error"
	switch f {
	case RateLimit:
		status, kind = http.StatusTooManyRequests, "rate_limit_error"
	case Overloaded:
		status, kind = 529, "overloaded_error"
	case BadKey:
		status, kind = http.StatusUnauthorized, "authentication_error"
	case ContextFull:
		message = "prompt is too long: 210000 tokens > 200000 maximum"
	}
	return status, event{"error", json.RawMessage(fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%s}}`, kind, encode(message)))}
}
