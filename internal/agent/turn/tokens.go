package turn

import (
	"bytes"
	"encoding/json"
)

// Tokens counts what a model has read, cached or not, and written.
type Tokens struct {
	Input  int64 `json:"input"`
	Output int64 `json:"output"`
}

// maxLine bounds a line of events. A longer one is passed over.
const maxLine = 1 << 20

// meter adds up the tokens in a harness's lines of JSON.
type meter struct {
	line []byte
	sum  *Tokens
}

func (m *meter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		m.line = append(m.line, piece[:min(len(piece), maxLine-len(m.line))]...)
		if piece[len(piece)-1] == '\n' {
			m.endLine()
		}
	}
	return len(p), nil
}

func (m *meter) total() *Tokens {
	m.endLine()
	return m.sum
}

// usage is how Claude Code, Codex and Gemini CLI count. Unsigned and short
// numbers keep a hostile line from lowering a sum, or from overflowing it.
type usage struct {
	Input      uint32 `json:"input_tokens"`
	CacheRead  uint32 `json:"cache_read_input_tokens"`
	CacheWrite uint32 `json:"cache_creation_input_tokens"`
	Output     uint32 `json:"output_tokens"`
}

func (m *meter) endLine() {
	var event struct {
		Type         string
		Usage, Stats *usage
		Part         struct { // opencode
			Tokens *struct {
				Input, Output, Reasoning uint32
				Cache                    struct{ Read, Write uint32 }
			}
		}
	}
	line := m.line
	if m.line = m.line[:0]; !bytes.Contains(line, []byte(`tokens"`)) || json.Unmarshal(line, &event) != nil {
		return
	}
	u := event.Usage
	if u == nil {
		u = event.Stats
	}
	if t := event.Part.Tokens; t != nil {
		u = &usage{t.Input, t.Cache.Read, t.Cache.Write, max(t.Output, t.Output+t.Reasoning)}
	}
	if u == nil || event.Type != "result" && event.Type != "turn.completed" && event.Type != "step_finish" {
		return
	}
	if m.sum == nil {
		m.sum = new(Tokens)
	}
	m.sum.Input += int64(u.Input) + int64(u.CacheRead) + int64(u.CacheWrite)
	m.sum.Output += int64(u.Output)
}
