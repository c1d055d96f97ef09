// Package provider talks to a model: Anthropic Messages, or chat completions as
// OpenAI and most local servers offer them.
//
// A conversation is the same for both.
// Client.Stream returns a whole turn or an error, never part of a turn.
package provider

import (
	"encoding/json"
	"strings"
	"time"
)

// Role says whose a message is. Tool results are the user's.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is one side's turn. Neighbours may have the same role, and a message
// may be empty: the client sends what the API accepts.
type Message struct {
	Role   Role    `json:"role"`
	Blocks []Block `json:"blocks"`
}

// Block is a part of a message. Exactly one field is set.
type Block struct {
	Text      string      `json:"text,omitempty"`
	Call      *ToolCall   `json:"call,omitempty"`
	Result    *ToolResult `json:"result,omitempty"`
	Reasoning *Reasoning  `json:"reasoning,omitempty"`
}

// ToolCall is the model's request to run a tool. The next user message must
// answer each with a ToolResult.
type ToolCall struct {
	// ID is never empty, and is unique in the conversation.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is what the model wrote, or {} if it wrote nothing. It need not
	// be JSON; the call can be sent back all the same.
	Arguments string `json:"arguments"`
	// Extra is JSON that a server attached and wants back, such as a signature.
	Extra string `json:"extra,omitempty"`
}

// ToolResult answers the ToolCall with that ID.
type ToolResult struct {
	CallID  string `json:"call_id"`
	Text    string `json:"text"`
	IsError bool   `json:"is_error,omitempty"`
}

// Reasoning is a model's thinking. It goes back untouched, and only to the kind
// of provider that made it. A signed block that was altered is refused by the
// API, so drop a block rather than edit it.
type Reasoning struct {
	Provider Kind `json:"provider"`
	// Type is the provider's name for it: thinking, redacted_thinking,
	// reasoning_content or reasoning.
	Type      string `json:"type"`
	Text      string `json:"text,omitempty"`
	Signature string `json:"signature,omitempty"`
	Data      string `json:"data,omitempty"` // encrypted
}

// UserText returns a user's message of one text.
func UserText(text string) Message { return Message{Role: User, Blocks: []Block{{Text: text}}} }

// Text joins the message's text blocks.
func (m Message) Text() string {
	var all strings.Builder
	for _, b := range m.Blocks {
		all.WriteString(b.Text)
	}
	return all.String()
}

// Calls returns the message's tool calls, in order.
func (m Message) Calls() (calls []ToolCall) {
	for _, b := range m.Blocks {
		if b.Call != nil {
			calls = append(calls, *b.Call)
		}
	}
	return calls
}

// Tool is offered to the model.
type Tool struct {
	// Name has 1 to 64 letters, digits, underscores and hyphens.
	Name        string `json:"name"`
	Description string `json:"description"`
	// Schema is the JSON Schema of the arguments, which are an object.
	Schema json.RawMessage `json:"schema"`
}

// Request asks for the assistant's next turn.
type Request struct {
	System   string
	Messages []Message
	Tools    []Tool
	// NoCalls asks for text only. Tools stays as it was, which keeps the cache.
	NoCalls bool
	// MaxTokens bounds the answer. 0 is the client's choice for the model.
	MaxTokens int
}

// Turn is a whole answer.
type Turn struct {
	Message Message `json:"message"`
	Stop    Stop    `json:"stop"`
	Usage   Usage   `json:"usage"`
	// Model is the name that the server gave, if any.
	Model string `json:"model,omitempty"`
}

// Stop says why a turn ended.
type Stop string

// The reasons. After StopLength or StopContext the last call may be cut short.
const (
	StopEnd     Stop = "end"
	StopTools   Stop = "tools"
	StopLength  Stop = "length"  // at MaxTokens
	StopContext Stop = "context" // the context filled up during the answer
	StopRefusal Stop = "refusal"
)

// Usage counts tokens. The four counts do not overlap.
type Usage struct {
	Input      int `json:"input"`
	Output     int `json:"output"`
	CacheRead  int `json:"cache_read,omitempty"`
	CacheWrite int `json:"cache_write,omitempty"`
	// Estimated is set if the server gave no counts, so that these come from
	// the number of bytes.
	Estimated bool `json:"estimated,omitempty"`
}

// Total is all the tokens. For one turn, it is how full the context now is.
func (u Usage) Total() int { return u.Input + u.Output + u.CacheRead + u.CacheWrite }

// Event is progress for display. Exactly one field is set. The text is the
// model's: escape it for a terminal.
type Event struct {
	Text      string
	Reasoning string
	Call      string // the name of a tool whose call has begun
	Retry     *Retry
}

// Retry says that an attempt failed and another follows. What the failed
// attempt reported is void.
type Retry struct {
	Wait time.Duration
	Err  error
	// Usage is what the server had counted for the failed attempt, and may bill.
	// It is not part of the Turn's.
	Usage Usage
}
