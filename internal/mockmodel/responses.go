package mockmodel

import (
	"encoding/json"
	"strings"
)

// responses is the streaming form of the OpenAI Responses API, as Codex uses it.
type responses struct{}

// codeTool runs JavaScript. Codex's own models reach the shell through it.
const codeTool = "exec"

// responsesTool is a tool, or a namespace of them.
type responsesTool struct {
	Name  string
	Tools []responsesTool
}

type responsesItem struct {
	Type      string          `json:"type"`
	CallID    string          `json:"call_id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments string          `json:"arguments,omitempty"`
	Input     string          `json:"input,omitempty"`
	Role      string          `json:"role,omitempty"`
	Content   []responsesText `json:"content,omitempty"`
}

type responsesText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type responsesEvent struct {
	Type     string          `json:"type"`
	Item     *responsesItem  `json:"item,omitempty"`
	Response json.RawMessage `json:"response,omitempty"`
}

func (responses) serves(path string) bool { return strings.HasSuffix(path, "/responses") }

func (responses) parse(body []byte) (turn, error) {
	var req struct {
		Model string
		Tools []responsesTool
		Input []struct {
			Type   string
			Tools  []responsesTool
			Output json.RawMessage
		}
	}
	if err := json.Unmarshal(body, &req); err != nil {
		return turn{}, err
	}
	t, tools := turn{model: req.Model}, req.Tools
	for _, item := range req.Input {
		tools = append(tools, item.Tools...)
		if item.Type == "function_call_output" || item.Type == "custom_tool_call_output" {
			t.results = append(t.results, ToolResult{Text: textOf(item.Output)})
		}
	}
	for i := 0; i < len(tools); i++ {
		tools = append(tools, tools[i].Tools...)
		if name := tools[i].Name; name == "exec_command" || name == codeTool && t.shell == "" {
			t.shell = name
		}
	}
	return t, nil
}

func (r responses) call(t turn, command string) []event {
	arguments := encode(struct {
		Cmd string `json:"cmd"`
		// Past this, Codex would report a command that is still running.
		WaitMS int `json:"yield_time_ms"`
	}{command, 30_000})
	if t.shell == codeTool {
		return r.answer(responsesItem{Type: "custom_tool_call", CallID: "call_mock", Name: t.shell, Input: "text(await tools.exec_command(" + arguments + "))"})
	}
	return r.answer(responsesItem{Type: "function_call", CallID: "call_mock", Name: t.shell, Arguments: arguments})
}

func (r responses) say(_ turn, text string) []event {
	return r.answer(responsesItem{Type: "message", Role: "assistant", Content: []responsesText{{"output_text", text}}})
}

func (responses) answer(item responsesItem) []event {
	done := responsesEvent{Type: "response.output_item.done", Item: &item}
	completed := responsesEvent{Type: "response.completed", Response: json.RawMessage(`{"id":"resp_mock"}`)}
	return []event{{done.Type, done}, {completed.Type, completed}}
}
