package mockmodel

import (
	"encoding/json"
	"strings"
)

// anthropic is the streaming form of the Anthropic Messages API.
type anthropic struct{}

type anthropicRequest struct {
	Model    string
	Tools    []struct{ Name string }
	Messages []struct{ Content anthropicContent }
}

// anthropicContent is a list of blocks, or a string that stands for one.
type anthropicContent []struct {
	Type, Text string
	Content    anthropicContent
	IsError    bool `json:"is_error"`
}

func (c *anthropicContent) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = anthropicContent{{Type: "text", Text: text}}
		return nil
	}
	type blocks anthropicContent
	return json.Unmarshal(data, (*blocks)(c))
}

type anthropicEvent struct {
	Type    string            `json:"type"`
	Message *anthropicMessage `json:"message,omitempty"`
	Index   *int              `json:"index,omitempty"`
	Block   *anthropicBlock   `json:"content_block,omitempty"`
	Delta   *anthropicDelta   `json:"delta,omitempty"`
	Usage   *anthropicUsage   `json:"usage,omitempty"`
}

type anthropicMessage struct {
	ID      string           `json:"id"`
	Type    string           `json:"type"`
	Role    string           `json:"role"`
	Model   string           `json:"model"`
	Content []anthropicBlock `json:"content"`
	Usage   anthropicUsage   `json:"usage"`
}

type anthropicBlock struct {
	Type  string    `json:"type"`
	Text  *string   `json:"text,omitempty"`
	ID    string    `json:"id,omitempty"`
	Name  string    `json:"name,omitempty"`
	Input *struct{} `json:"input,omitempty"`
}

type anthropicDelta struct {
	Type        string `json:"type,omitempty"`
	Text        string `json:"text,omitempty"`
	PartialJSON string `json:"partial_json,omitempty"`
	StopReason  string `json:"stop_reason,omitempty"`
}

type anthropicUsage struct {
	Input  int `json:"input_tokens"`
	Output int `json:"output_tokens"`
}

func (anthropic) serves(path string) bool { return strings.HasSuffix(path, "/v1/messages") }

func (anthropic) parse(body []byte) (turn, error) {
	var req anthropicRequest
	if err := json.Unmarshal(body, &req); err != nil {
		return turn{}, err
	}
	t := turn{model: req.Model}
	for _, tool := range req.Tools {
		if strings.EqualFold(tool.Name, "bash") {
			t.shell = tool.Name
		}
	}
	for _, message := range req.Messages {
		for _, block := range message.Content {
			if block.Type != "tool_result" {
				continue
			}
			result := ToolResult{IsError: block.IsError}
			for _, part := range block.Content {
				result.Text += part.Text
			}
			t.results = append(t.results, result)
		}
	}
	return t, nil
}

func (a anthropic) call(t turn, command string) []event {
	input := encode(shellInput{command})
	return a.message(t, "tool_use",
		anthropicBlock{Type: "tool_use", ID: "toolu_mock", Name: t.shell, Input: &struct{}{}},
		anthropicDelta{Type: "input_json_delta", PartialJSON: input})
}

func (a anthropic) say(t turn, text string) []event {
	return a.message(t, "end_turn",
		anthropicBlock{Type: "text", Text: new("")},
		anthropicDelta{Type: "text_delta", Text: text})
}

// message streams a message of one block, which one delta fills.
func (anthropic) message(t turn, stop string, block anthropicBlock, delta anthropicDelta) []event {
	usage := anthropicUsage{Input: 1, Output: 1}
	var events []event
	for _, e := range []anthropicEvent{
		{Type: "message_start", Message: &anthropicMessage{
			ID: "msg_" + stop, Type: "message", Role: "assistant", Model: t.model, Content: []anthropicBlock{}, Usage: usage,
		}},
		{Type: "content_block_start", Index: new(0), Block: &block},
		{Type: "content_block_delta", Index: new(0), Delta: &delta},
		{Type: "content_block_stop", Index: new(0)},
		{Type: "message_delta", Delta: &anthropicDelta{StopReason: stop}, Usage: &usage},
		{Type: "message_stop"},
	} {
		events = append(events, event{e.Type, e})
	}
	return events
}
