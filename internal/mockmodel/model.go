// Package mockmodel is a scripted model for tests that drive a real agent.
//
// The script needs no state, because agents make side requests that would
// upset a count: a request that offers the shell tool and holds no tool result
// gets one call of that tool, and any other gets the text "done".
//
// Each provider's wire format is a dialect in a file of its own. Login puts a
// subscription's token endpoint in front of a model.
package mockmodel

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
)

const maxBody = 32 << 20

// Model is an http.Handler that has an agent run one shell command.
type Model struct {
	command string
	tool    string // called in place of the shell tool, if set

	mu       sync.Mutex
	requests []Request
}

// Request is what the model saw of one request, and what it did.
type Request struct {
	Method, Host, Path string
	// Auth is the value of the header that carried the key, as it was sent:
	// X-Api-Key, X-Goog-Api-Key, or else Authorization.
	Auth        string
	ToolResults []ToolResult
	CalledTool  bool // the answer was the call of the shell tool
}

// ToolResult is what the agent reported of a tool call.
type ToolResult struct {
	Text    string
	IsError bool
}

// A dialect is one provider's wire format.
type dialect interface {
	serves(path string) bool
	parse(body []byte) (turn, error)
	call(t turn, command string) []event
	say(t turn, text string) []event
}

func dialects() []dialect { return []dialect{anthropic{}, responses{}, chat{}, gemini{}} }

// turn is the part of a request that the script depends on.
type turn struct {
	model   string
	shell   string // the name of the shell tool, if it is offered
	results []ToolResult
}

// event is one server-sent event. Its name may be empty, and its data is sent
// as JSON unless it is a string.
type event struct {
	name string
	data any
}

// New returns a model that asks for command to be run.
func New(command string) *Model { return &Model{command: command} }

// NewCalling returns a model that gives command to another tool, such as an MCP
// server's, which takes the same argument as the agent's shell tool.
func NewCalling(tool, command string) *Model { return &Model{command: command, tool: tool} }

// Requests returns every request so far, also those that got an error.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	seen := Request{Method: r.Method, Host: r.Host, Path: r.URL.Path, Auth: auth(r)}
	d, t, status, err := read(w, r)
	seen.ToolResults, seen.CalledTool = t.results, t.shell != "" && len(t.results) == 0

	// Before the answer, so that a test sees the request once the agent has ended.
	m.mu.Lock()
	m.requests = append(m.requests, seen)
	m.mu.Unlock()

	switch {
	case err != nil:
		http.Error(w, err.Error(), status)
	case seen.CalledTool:
		t.shell = cmp.Or(m.tool, t.shell)
		stream(w, d.call(t, m.command))
	default:
		stream(w, d.say(t, "done"))
	}
}

func auth(r *http.Request) string {
	return cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), r.Header.Get("Authorization"))
}

func read(w http.ResponseWriter, r *http.Request) (d dialect, t turn, status int, err error) {
	if r.Header.Get("Upgrade") != "" {
		// This status makes Codex go over to plain requests at once.
		return nil, turn{}, http.StatusUpgradeRequired, errors.New("the mock model has no WebSocket")
	}
	if coding := r.Header.Get("Content-Encoding"); coding != "" {
		return nil, turn{}, http.StatusUnsupportedMediaType, fmt.Errorf("the mock model cannot read %s", coding)
	}
	for _, d := range dialects() {
		if r.Method != http.MethodPost || !d.serves(r.URL.Path) {
			continue
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
		if err == nil {
			t, err = d.parse(body)
		}
		if err != nil {
			return nil, turn{}, http.StatusBadRequest, err
		}
		return d, t, http.StatusOK, nil
	}
	return nil, turn{}, http.StatusNotFound, fmt.Errorf("the mock model does not serve %s %s", r.Method, r.URL.Path)
}

func stream(w http.ResponseWriter, events []event) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, e := range events {
		data, isText := e.data.(string)
		if !isText {
			data = encode(e.data)
		}
		if e.name != "" {
			_, _ = fmt.Fprintf(w, "event: %s\n", e.name)
		}
		if _, err := fmt.Fprintf(w, "data: %s\n\n", data); err != nil {
			return
		}
		_ = http.NewResponseController(w).Flush()
	}
}

// encode is json.Marshal for the dialects' own types, where it cannot fail.
func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// shellInput is what most shell tools take.
type shellInput struct {
	Command string `json:"command"`
}

// textOf returns a value that is a string, or a list of parts that have text.
func textOf(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	var parts []struct{ Text string }
	_ = json.Unmarshal(value, &parts)
	for _, part := range parts {
		text += part.Text
	}
	return text
}
