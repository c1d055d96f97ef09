package hook

import (
	"bytes"
	"encoding/json"
	"maps"
)

// Answer is what becomes of a call. The zero value leaves it as it is.
type Answer struct {
	Deny string // the reason, which the model reads
	Line string // the command to run in its place
}

type reply struct {
	Decision string    `json:"decision,omitempty"`
	Reason   string    `json:"reason,omitempty"`
	Specific *specific `json:"hookSpecificOutput,omitempty"`
}

type specific struct {
	Event        string `json:"hookEventName"`
	Decision     string `json:"permissionDecision,omitempty"`
	Reason       string `json:"permissionDecisionReason,omitempty"`
	UpdatedInput object `json:"updatedInput,omitempty"`
	ToolInput    object `json:"tool_input,omitempty"`
}

// spell returns an answer in the harness's dialect. A denial needs no request.
//
// A rewrite says "allow" only where it must: elsewhere that word would skip the
// harness's own prompts, for a command that can still wreck the project.
func (h Harness) spell(r *Request, a Answer) []byte {
	out := reply{Specific: &specific{Event: h.event}}
	switch {
	case a == Answer{}:
		return nil
	case a.Deny != "" && h.event == beforeTool:
		out = reply{Decision: "deny", Reason: a.Deny}
	case a.Deny != "":
		out.Specific.Decision, out.Specific.Reason = "deny", a.Deny
	case h.event == beforeTool:
		out.Specific.ToolInput = r.with(a.Line)
	default:
		if out.Specific.UpdatedInput = r.with(a.Line); h.needsAllow {
			out.Specific.Decision = "allow"
		}
	}
	// A harness that cannot decode the answer runs the command.
	return bytes.ToValidUTF8(encode(out), []byte("\uFFFD"))
}

// with returns the tool's input with another command.
func (r *Request) with(line string) object {
	input := maps.Clone(r.input)
	input["command"] = encode(line)
	return input
}

func encode[T reply | string](value T) []byte {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	if err := e.Encode(value); err != nil {
		panic(err) // it holds only strings, and JSON that has been parsed
	}
	return b.Bytes()
}
