package mockmodel

import (
	"encoding/json"
	"strings"
)

// chat is the streaming form of the OpenAI Chat Completions API.
type chat struct{}

type chatChoice struct {
	Index  int       `json:"index"`
	Delta  chatDelta `json:"delta"`
	Finish string    `json:"finish_reason"`
}

type chatDelta struct {
	Content string     `json:"content,omitempty"`
	Calls   []chatCall `json:"tool_calls,omitempty"`
}

type chatCall struct {
	Index    int          `json:"index"`
	ID       string       `json:"id"`
	Type     string       `json:"type"`
	Function chatFunction `json:"function"`
}

type chatFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func (chat) serves(path string) bool { return strings.HasSuffix(path, "/chat/completions") }

func (chat) parse(body []byte) (turn, error) {
	var req struct {
		Model    string
		Tools    []struct{ Function struct{ Name string } }
		Messages []struct {
			Role    string
			Content json.RawMessage
		}
	}
	if err := json.Unmarshal(body, &req); err != nil {
		return turn{}, err
	}
	t := turn{model: req.Model}
	for _, tool := range req.Tools {
		if tool.Function.Name == "bash" {
			t.shell = tool.Function.Name
		}
	}
	for _, message := range req.Messages {
		if message.Role == "tool" {
			t.results = append(t.results, ToolResult{Text: textOf(message.Content)})
		}
	}
	return t, nil
}

func (c chat) call(t turn, command string) []event {
	call := chatCall{ID: "call_mock", Type: "function", Function: chatFunction{t.shell, encode(shellInput{command})}}
	return c.answer(chatChoice{Delta: chatDelta{Calls: []chatCall{call}}, Finish: "tool_calls"})
}

func (c chat) say(_ turn, text string) []event {
	return c.answer(chatChoice{Delta: chatDelta{Content: text}, Finish: "stop"})
}

func (chat) answer(choice chatChoice) []event {
	chunk := struct {
		Choices []chatChoice `json:"choices"`
	}{[]chatChoice{choice}}
	return []event{{data: chunk}, {data: "[DONE]"}}
}
