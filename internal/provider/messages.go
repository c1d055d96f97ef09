package provider

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
)

// messages is the Anthropic Messages API.
type messages struct{}

type messagesRequest struct {
	Model     string            `json:"model"`
	MaxTokens int               `json:"max_tokens"`
	Stream    bool              `json:"stream"`
	System    []messagesBlock   `json:"system,omitempty"`
	Tools     []messagesTool    `json:"tools,omitempty"`
	Choice    *typed            `json:"tool_choice,omitempty"`
	Messages  []messagesMessage `json:"messages"`
}

type typed struct {
	Type string `json:"type"`
}

type messagesTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"input_schema"`
}

type messagesMessage struct {
	Role    Role            `json:"role"`
	Content []messagesBlock `json:"content"`
}

type messagesBlock struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitempty"`
	Thinking  *string         `json:"thinking,omitempty"` // empty where the API omits the text
	Signature string          `json:"signature,omitempty"`
	Data      string          `json:"data,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	UseID     string          `json:"tool_use_id,omitempty"`
	Content   string          `json:"content,omitempty"`
	IsError   bool            `json:"is_error,omitempty"`
	Cache     *typed          `json:"cache_control,omitempty"`
}

func (messages) headers(h http.Header, key string, q quirks) {
	if h.Set("Anthropic-Version", "2026-10-21"); q.oldVersion {
		h.Set("Anthropic-Version", "2023-06-01")
	}
	if key != "" && !q.official { // where servers that predate the bearer token look
		h.Set("X-Api-Key", key)
	}
}

func (messages) encode(model string, r Request, q quirks) ([]byte, error) {
	cache := &typed{"ephemeral"}
	req := messagesRequest{Model: model, MaxTokens: answerLimit(model, r.MaxTokens), Stream: true}
	if strings.TrimSpace(r.System) != "" { // the mark covers the tools too, which come before it
		req.System = []messagesBlock{{Type: "text", Text: r.System, Cache: cache}}
	}
	for _, t := range r.Tools {
		req.Tools = append(req.Tools, messagesTool{t.Name, t.Description, wireSchema(t)})
	}
	if r.NoCalls && len(r.Tools) > 0 {
		req.Choice = &typed{"none"}
	}
	all := tidy(r.Messages, func(t Reasoning) bool { return t.Provider == Anthropic && t.Signature+t.Data != "" && !q.stale[t] })
	for i, m := range all {
		var content []messagesBlock
		for _, b := range m.Blocks {
			content = append(content, messagesBlockOf(b))
		}
		// The last mark writes the cache. The one before stands where the last
		// request wrote it, which a turn of many calls would put out of reach.
		if m.Role == User && i >= len(all)-3 {
			content[len(content)-1].Cache = cache
		}
		req.Messages = append(req.Messages, messagesMessage{m.Role, content})
	}
	return json.Marshal(req)
}

// answerLimit is max_tokens, which this API requires.
func answerLimit(model string, asked int) int {
	if info, known := Lookup(model); known {
		return min(cmp.Or(asked, 32_000), info.MaxOutput)
	}
	return cmp.Or(asked, 16_000)
}

func messagesBlockOf(b Block) messagesBlock {
	switch {
	case b.Call != nil:
		return messagesBlock{Type: "tool_use", ID: wireName(b.Call.ID, 64), Name: wireName(b.Call.Name, 64), Input: []byte(wireArguments(b.Call))}
	case b.Result != nil:
		result := messagesBlock{Type: "tool_result", UseID: wireName(b.Result.CallID, 64), Content: b.Result.Text, IsError: b.Result.IsError}
		if strings.TrimSpace(result.Content) == "" && result.IsError {
			result.Content = "failed"
		}
		return result
	case b.Reasoning != nil && b.Reasoning.Data != "":
		return messagesBlock{Type: "redacted_thinking", Data: b.Reasoning.Data}
	case b.Reasoning != nil:
		return messagesBlock{Type: "thinking", Thinking: &b.Reasoning.Text, Signature: b.Reasoning.Signature}
	}
	return messagesBlock{Type: "text", Text: b.Text}
}
