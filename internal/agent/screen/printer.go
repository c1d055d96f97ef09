// Package screen shows an agent's work to a person, and reads what they type.
// Whatever a model or a box has said stays text.
package screen

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"cordon/internal/agent"
	"cordon/internal/journal"
	"cordon/internal/text"
	"cordon/internal/timeline"
)

// Printer writes an agent's events as lines. Every line of the model's own has a
// bar before it, so that none can pass for cordon's.
type Printer struct {
	To io.Writer
	// Live shows replies as they come. Without it, the last is left to the caller.
	Live bool
	// Styled dims what is not the model's answer.
	Styled bool
	// Waiting, if set, is told of each wait for the model, until done is called.
	Waiting func(what string) (done func())

	mu       sync.Mutex
	midLine  bool
	thinking bool
	waited   func()
}

// Watch is for agent.Config.
func (p *Printer) Watch(e agent.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waited != nil && (p.Live || e.Record != nil || e.Asking) {
		p.waited()
		p.waited = nil
	}
	if e.Asking {
		if p.Waiting != nil {
			p.waited = p.Waiting("waiting for the model")
		}
		return
	}
	indent := strings.Repeat("    ", e.Depth)
	if e.Record == nil {
		if p.Live {
			p.stream(indent, e.Text+e.Reasoning, e.Reasoning != "")
		}
		return
	}
	p.endLine()
	line := func(format string, args ...any) {
		fmt.Fprintln(p.To, p.dim(indent+text.Escape(fmt.Sprintf(format, args...))))
	}
	switch r := e.Record.(type) {
	case journal.Reply:
		if !p.Live && (e.Depth > 0 || hasCall(r)) {
			for _, part := range r.Parts {
				if part.Kind == journal.PartText {
					p.stream(indent, part.Text, false)
				}
			}
			p.endLine()
		}
	case journal.Call:
		line("%s", strings.TrimSpace("* "+r.Tool+" "+timeline.Gist(e.Subject)))
	case journal.Result:
		switch {
		case r.Unfinished == journal.CallCut:
			line("! a call of %s was cut short when cordon ended; it is not run again", r.Tool)
		case r.Unfinished != "":
			line("! %s was not run", r.Tool)
		case r.Failed:
			line("! %s: %s", r.Tool, timeline.Gist(r.Text))
		}
	case journal.Plan:
		for step := range strings.Lines(agent.SpellPlan(r.Steps)) {
			line("  %s", strings.TrimSuffix(step, "\n"))
		}
	case journal.Retry:
		line("! %s; trying again in %v", timeline.Gist(r.Error), time.Duration(r.WaitMS)*time.Millisecond)
	case journal.Compact:
		line("* compacted the conversation; the log keeps all of it")
	}
}

func hasCall(r journal.Reply) bool {
	for _, part := range r.Parts {
		if part.Kind == journal.PartCall {
			return true
		}
	}
	return false
}

// Say writes a text of the model's, whole.
func (p *Printer) Say(s string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stream("", s, false)
	p.endLine()
}

func (p *Printer) stream(indent, s string, thinking bool) {
	if thinking != p.thinking {
		p.endLine()
		p.thinking = thinking
	}
	var out strings.Builder
	for line := range strings.Lines(s) {
		if !p.midLine {
			out.WriteString(p.dim(indent + "│ "))
		}
		line, ended := strings.CutSuffix(line, "\n")
		if line = text.EscapeLines(line); thinking {
			line = p.dim(line)
		}
		out.WriteString(line)
		if p.midLine = !ended; ended {
			out.WriteByte('\n')
		}
	}
	fmt.Fprint(p.To, out.String())
}

func (p *Printer) endLine() {
	if p.midLine {
		fmt.Fprintln(p.To)
		p.midLine = false
	}
}

func (p *Printer) dim(s string) string {
	if !p.Styled {
		return s
	}
	return "\x1b[2m" + s + "\x1b[0m"
}
