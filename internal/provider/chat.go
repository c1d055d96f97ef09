package provider

import (
	"encoding/json"
	"net/http"
	"strings"
)

// chat is the chat completions API.
type chat struct{}

type chatRequest struct {
	Model            string        `json:"model"`
	Stream           bool          `json:"stream"`
	Options          *chatOptions  `json:"stream_options,omitempty"`
	MaxTokens        int           `json:"max_tokens,omitempty"`
	CompletionTokens int           `json:"max_completion_tokens,omitempty"`
	Tools            []chatTool    `json:"tools,omitempty"`
	Choice           string        `json:"tool_choice,omitempty"`
	Messages         []chatMessage `json:"messages"`
}

type chatOptions struct {
	Usage bool `json:"include_usage"`
}

type chatTool struct {
	Type     string       `json:"type"`
	Function chatFunction `json:"function"`
}

type chatFunction struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
	Arguments   string          `json:"arguments,omitempty"`
}

type chatMessage struct {
	Role             Role       `json:"role"`
	Content          *string    `json:"content"`
	ReasoningContent string     `json:"reasoning_content,omitempty"`
	Reasoning        string     `json:"reasoning,omitempty"`
	Calls            []chatCall `json:"tool_calls,omitempty"`
	CallID           string     `json:"tool_call_id,omitempty"`
}

type chatCall struct {
	ID       string          `json:"id"`
	Type     string          `json:"type"`
	Function chatFunction    `json:"function"`
	Extra    json.RawMessage `json:"extra_content,omitempty"`
}

func (chat) headers(http.Header, string, quirks) {}

func (chat) encode(model string, r Request, q quirks) ([]byte, error) {
	req := chatRequest{Model: model, Stream: true}
	if !q.noUsage {
		req.Options = &chatOptions{Usage: true}
	}
	if q.completionTokens {
		req.CompletionTokens = r.MaxTokens
	} else {
		req.MaxTokens = r.MaxTokens
	}
	for _, t := range r.Tools {
		req.Tools = append(req.Tools, chatTool{"function", chatFunction{Name: t.Name, Description: t.Description, Parameters: wireSchema(t)}})
	}
	if r.NoCalls && len(r.Tools) > 0 {
		req.Choice = "none"
	}
	if r.System != "" {
		req.Messages = append(req.Messages, chatMessage{Role: "system", Content: &r.System})
	}
	for _, m := range tidy(r.Messages, func(t Reasoning) bool { return t.Provider == OpenAI && !q.official && !q.noReasoning }) {
		req.Messages = append(req.Messages, chatMessagesOf(m, q)...)
	}
	return json.Marshal(req)
}

// chatMessagesOf returns a message for each tool result, and one for the rest.
func chatMessagesOf(m Message, q quirks) (out []chatMessage) {
	id := func(id string) string {
		if q.official {
			return wireName(id, 40)
		}
		return id // other servers read a meaning from their own ids
	}
	rest := chatMessage{Role: m.Role}
	var texts []string
	for _, b := range m.Blocks {
		switch {
		case b.Result != nil:
			out = append(out, chatMessage{Role: "tool", CallID: id(b.Result.CallID), Content: &b.Result.Text})
		case b.Call != nil:
			call := chatCall{ID: id(b.Call.ID), Type: "function", Function: chatFunction{Name: wireName(b.Call.Name, 64), Arguments: wireArguments(b.Call)}}
			if !q.official && json.Valid([]byte(b.Call.Extra)) {
				call.Extra = []byte(b.Call.Extra)
			}
			rest.Calls = append(rest.Calls, call)
		case b.Reasoning != nil && b.Reasoning.Type == "reasoning":
			rest.Reasoning += b.Reasoning.Text
		case b.Reasoning != nil:
			rest.ReasoningContent += b.Reasoning.Text
		default:
			texts = append(texts, b.Text)
		}
	}
	if len(texts) > 0 {
		rest.Content = new(strings.Join(texts, "\n\n"))
	}
	if len(texts)+len(rest.Calls) > 0 {
		out = append(out, rest)
	}
	return out
}
