package mockmodel

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// chatStage plays a Script on chat completions.
type chatStage struct{}

type chatRequest struct {
	Model   string
	Stream  bool
	Choice  string `json:"tool_choice"`
	Options struct {
		Usage bool `json:"include_usage"`
	} `json:"stream_options"`
	Tools []struct {
		Function struct {
			Name       string
			Parameters struct{ Type string }
		}
	}
	Messages []chatSaid
}

type chatSaid struct {
	Role      string
	Content   json.RawMessage
	Reasoning string     `json:"reasoning_content"`
	CallID    string     `json:"tool_call_id"`
	Calls     []chatCall `json:"tool_calls"`
}

func (chatStage) check(a *Asked) error {
	var req chatRequest
	if err := json.Unmarshal(a.Body, &req); err != nil {
		return err
	}
	a.Model, a.NoCalls = req.Model, req.Choice == "none"
	switch {
	case req.Model == "" || !req.Stream || len(req.Messages) == 0:
		return errors.New("model, stream and messages are required")
	case len(req.Tools) == 0 && (req.Tools != nil || req.Choice != ""):
		return errors.New("tools may not be empty, and tool_choice needs tools")
	}
	for _, tool := range req.Tools {
		if err := a.offer(tool.Function.Name, tool.Function.Parameters.Type); err != nil {
			return err
		}
	}
	var open openCalls
	for i, m := range req.Messages {
		if err := m.check(a, &open); err != nil {
			return fmt.Errorf("messages[%d]: %w", i, err)
		}
	}
	return open.settled()
}

func (m chatSaid) check(a *Asked, open *openCalls) error {
	said := Said{Role: m.Role, Text: textOf(m.Content), Reasoning: m.Reasoning}
	if (m.Content == nil || string(m.Content) == "null") && len(m.Calls) == 0 {
		return errors.New("content is required")
	}
	if m.Role == "tool" {
		a.Results = append(a.Results, ToolResult{Text: said.Text})
		return open.answer(m.CallID)
	}
	if err := open.settled(); err != nil {
		return err
	}
	if m.Calls != nil && len(m.Calls) == 0 {
		return errors.New("tool_calls may not be empty")
	}
	for _, call := range m.Calls {
		// Servers that render a chat template parse the arguments.
		if !isName(call.ID, 40) || !isName(call.Function.Name, 64) || !json.Valid([]byte(call.Function.Arguments)) {
			return errors.New("a tool call needs an id, a valid name, and arguments that are JSON")
		}
		*open, said.Calls = append(*open, call.ID), append(said.Calls, Call(call.Function))
	}
	switch m.Role {
	case "system", "developer":
		a.System += said.Text
	case "user", "assistant":
		a.Messages = append(a.Messages, said)
	default:
		return fmt.Errorf("%q is not a role", m.Role)
	}
	return nil
}

func (chatStage) play(a Asked, s Step) (content, end []event) {
	chunk := func(rest string) event {
		return event{data: fmt.Sprintf(`{"id":"chatcmpl-%d","object":"chat.completion.chunk","created":1,"model":%s,%s}`, a.N, encode(a.Model), rest)}
	}
	delta := func(format string, args ...any) {
		content = append(content, chunk(`"choices":[{"index":0,"delta":{`+fmt.Sprintf(format, args...)+`},"finish_reason":null}]`))
	}
	delta(`"role":"assistant","content":""`)
	for _, piece := range pieces(s.Reasoning) {
		delta(`"reasoning_content":%s`, encode(piece))
	}
	for _, piece := range pieces(s.Text) {
		delta(`"content":%s`, encode(piece))
	}
	stop := "stop"
	for i, call := range s.Calls {
		stop = "tool_calls"
		delta(`"tool_calls":[%s]`, encode(chatCall{i, callID("call", a, i), "function", chatFunction{Name: call.Name}}))
		for _, piece := range pieces(call.Arguments) {
			delta(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, encode(piece))
		}
	}
	if s.Truncated {
		stop = "length"
	}
	end = []event{chunk(fmt.Sprintf(`"choices":[{"index":0,"delta":{},"finish_reason":%q}]`, stop))}
	var req chatRequest
	if json.Unmarshal(a.Body, &req) == nil && req.Options.Usage {
		prompt := s.Usage.Input + s.Usage.CacheRead + s.Usage.CacheWrite
		end = append(end, chunk(fmt.Sprintf(`"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,`+
			`"prompt_tokens_details":{"cached_tokens":%d}}`, prompt, s.Usage.Output, prompt+s.Usage.Output, s.Usage.CacheRead)))
	}
	return content, append(end, event{data: "[DONE]"})
}

func (chatStage) failure(f Fault, message string) (int, event) {
	status, kind, code := http.StatusBadRequest, "invalid_request_error", "null"
	switch f {
	case RateLimit:
		status, kind, code = http.StatusTooManyRequests, "requests", `"rate_limit_exceeded"`
	case Overloaded:
		status, kind = http.StatusServiceUnavailable, "server_error"
	case BadKey:
		status, code = http.StatusUnauthorized, `"invalid_api_key"`
	case ContextFull:
		code, message = `"context_length_exceeded"`, "This model's maximum context length is 128000 tokens."
	}
	return status, event{data: json.RawMessage(fmt.Sprintf(`{"error":{"message":%s,"type":%q,"param":null,"code":%s}}`, encode(message), kind, code))}
}
