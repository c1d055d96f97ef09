package provider

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// tidy returns a conversation in the shape that both APIs demand: no blank text
// or empty message, roles that alternate, and tool results before other words.
// Reasoning stays if wanted says so and something follows it.
func tidy(conversation []Message, wanted func(Reasoning) bool) (out []Message) {
	for _, m := range conversation {
		blocks := slices.DeleteFunc(slices.Clone(m.Blocks), func(b Block) bool {
			if b.Reasoning != nil {
				return !wanted(*b.Reasoning)
			}
			return b.Call == nil && b.Result == nil && strings.TrimSpace(b.Text) == ""
		})
		for len(blocks) > 0 && blocks[len(blocks)-1].Reasoning != nil {
			blocks = blocks[:len(blocks)-1]
		}
		if last := len(out) - 1; last >= 0 && out[last].Role == m.Role {
			out[last].Blocks = append(out[last].Blocks, blocks...)
		} else if len(blocks) > 0 {
			out = append(out, Message{m.Role, blocks})
		}
	}
	rank := func(b Block) int {
		if b.Result != nil {
			return 0
		}
		return 1
	}
	for _, m := range out {
		slices.SortStableFunc(m.Blocks, func(a, b Block) int { return rank(a) - rank(b) })
	}
	return out
}

// wireArguments is a call's arguments as a JSON object, which is all that a
// server takes back. Anything else is wrapped, so the model sees its mistake.
func wireArguments(call *ToolCall) string {
	if raw := strings.TrimSpace(call.Arguments); raw == "" {
		return "{}"
	} else if raw[0] == '{' && json.Valid([]byte(call.Arguments)) {
		return call.Arguments
	}
	quoted, _ := json.Marshal(call.Arguments) // a string always encodes
	return `{"INVALID_JSON":` + string(quoted) + "}"
}

// wireName is s if a server would take it as a name or id of at most limit
// bytes, and otherwise a stand-in that is the same each time.
func wireName(s string, limit int) string {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if s != "" && len(s) <= limit && strings.Trim(s, allowed) == "" {
		return s
	}
	return fmt.Sprintf("invalid_%.8x", sha256.Sum256([]byte(s)))
}

// wireSchema is a tool's schema, with the type that both APIs insist on.
func wireSchema(t Tool) json.RawMessage {
	var keys map[string]json.RawMessage
	if _ = json.Unmarshal(t.Schema, &keys); len(keys) == 0 {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	if keys["type"] != nil {
		return t.Schema
	}
	return json.RawMessage(strings.Replace(string(t.Schema), "{", `{"type":"object",`, 1))
}
