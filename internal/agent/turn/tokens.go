package turn

import (
	"bytes"
	"cmp"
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
	seen bool
	// A harness counts at the end of each turn or step. Claude Code also keeps a running
	// total, and counts each message, which is all there is if it is cut short.
	ends, running, messages Tokens
	message                 string // the id of the last, which each of its blocks repeats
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
	if m.endLine(); !m.seen {
		return nil
	}
	return new(cmp.Or(m.ends.atLeast(m.running), m.messages))
}

func (t Tokens) atLeast(other Tokens) Tokens {
	return Tokens{max(t.Input, other.Input), max(t.Output, other.Output)}
}

// usage is how Claude Code, Codex and Gemini CLI count. Unsigned and short
// numbers keep a hostile line from lowering a sum, or from overflowing it.
type usage struct {
	Input      uint32 `json:"input_tokens"`
	CacheRead  uint32 `json:"cache_read_input_tokens"`
	CacheWrite uint32 `json:"cache_creation_input_tokens"`
	Output     uint32 `json:"output_tokens"`
	Total      uint32 `json:"total_tokens"` // Gemini CLI has its thoughts only in here
}

func (m *meter) add(to *Tokens, u *usage) {
	if u != nil {
		input := int64(u.Input) + int64(u.CacheRead) + int64(u.CacheWrite)
		m.seen, to.Input, to.Output = true, to.Input+input, to.Output+max(int64(u.Output), int64(u.Total)-input)
	}
}

// event has the members of any harness's lines that tell of tokens.
type event struct {
	Type         string
	Usage, Stats *usage
	// These two are Claude Code's. ModelUsage has every model that it has called.
	ModelUsage map[string]struct{ InputTokens, CacheReadInputTokens, CacheCreationInputTokens, OutputTokens uint32 }
	Message    struct {
		ID    string
		Usage *usage
	}
	Part struct { // opencode
		Tokens *struct {
			Input, Output, Reasoning uint32
			Cache                    struct{ Read, Write uint32 }
		}
	}
}

func (m *meter) endLine() {
	var e event
	line := m.line
	if m.line = m.line[:0]; !bytes.Contains(line, []byte(`tokens"`)) || json.Unmarshal(line, &e) != nil {
		return
	}
	switch e.Type {
	case "result", "turn.completed":
		m.add(&m.ends, cmp.Or(e.Usage, e.Stats))
		var all Tokens
		for _, u := range e.ModelUsage {
			m.add(&all, &usage{Input: u.InputTokens, CacheRead: u.CacheReadInputTokens, CacheWrite: u.CacheCreationInputTokens, Output: u.OutputTokens})
		}
		m.running = m.running.atLeast(all)
	case "assistant":
		if e.Message.ID != m.message {
			m.message = e.Message.ID
			m.add(&m.messages, e.Message.Usage)
		}
	case "step_finish":
		if t := e.Part.Tokens; t != nil {
			m.add(&m.ends, &usage{Input: t.Input, CacheRead: t.Cache.Read, CacheWrite: t.Cache.Write, Output: max(t.Output, t.Output+t.Reasoning)})
		}
	}
}
