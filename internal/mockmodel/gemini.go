package mockmodel

import (
	"encoding/json"
	"strings"
)

// gemini is the streaming form of the Gemini API.
type gemini struct{}

type geminiCandidate struct {
	Content geminiContent `json:"content"`
	Finish  string        `json:"finishReason"`
}

type geminiContent struct {
	Role  string       `json:"role"`
	Parts []geminiPart `json:"parts"`
}

type geminiPart struct {
	Text string      `json:"text,omitempty"`
	Call *geminiCall `json:"functionCall,omitempty"`
}

type geminiCall struct {
	Name string     `json:"name"`
	Args shellInput `json:"args"`
}

func (gemini) serves(path string) bool { return strings.HasSuffix(path, ":streamGenerateContent") }

func (gemini) parse(body []byte) (turn, error) {
	var req struct {
		Tools []struct {
			FunctionDeclarations []struct{ Name string }
		}
		Contents []struct {
			Parts []struct {
				FunctionResponse *struct {
					Response struct{ Output, Error string }
				}
			}
		}
	}
	if err := json.Unmarshal(body, &req); err != nil {
		return turn{}, err
	}
	var t turn
	for _, tool := range req.Tools {
		for _, function := range tool.FunctionDeclarations {
			if function.Name == "run_shell_command" {
				t.shell = function.Name
			}
		}
	}
	for _, content := range req.Contents {
		for _, part := range content.Parts {
			if f := part.FunctionResponse; f != nil {
				t.results = append(t.results, ToolResult{f.Response.Output + f.Response.Error, f.Response.Error != ""})
			}
		}
	}
	return t, nil
}

func (g gemini) call(t turn, command string) []event {
	return g.answer(geminiPart{Call: &geminiCall{t.shell, shellInput{command}}})
}

func (g gemini) say(_ turn, text string) []event { return g.answer(geminiPart{Text: text}) }

func (gemini) answer(part geminiPart) []event {
	return []event{{data: struct {
		Candidates []geminiCandidate `json:"candidates"`
	}{[]geminiCandidate{{geminiContent{"model", []geminiPart{part}}, "STOP"}}}}}
}
