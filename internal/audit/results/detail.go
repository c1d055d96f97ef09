package results

import (
	"fmt"
	"strings"

	"cordon/internal/audit/ledger"
	"cordon/internal/screen"
	"cordon/internal/text"
)

// The bounds of a quote's context: lines on either side, lines in all, and bytes a line.
const (
	margin     = 3
	maxContext = 60
	maxLine    = 500
)

// Detail is one finding, with the code around it.
type Detail struct {
	Finding
	Commit string `json:"commit"`
	// Peers are the other findings of its class.
	Peers   []string     `json:"class_peers"`
	Context []SourceLine `json:"context"`
	// NoContext says why the audited file could not be read.
	NoContext string `json:"no_context,omitempty"`
	Advice    string `json:"advice"`
}

// SourceLine is a line of the audited commit.
type SourceLine struct {
	Number int    `json:"line"`
	Text   string `json:"text"`
	Cut    bool   `json:"cut,omitempty"` // Text is only its start
}

// Describe gathers the detail of one of an audit's findings.
func Describe(a *ledger.Audit, f *ledger.Finding, p *Project) *Detail {
	d := &Detail{
		Finding: describe(a, f, ledger.Drifts(p.Root, []*ledger.Finding{f})[0], duplicatesOf(a)),
		Commit:  a.Commit, Peers: []string{}, Context: []SourceLine{}, Advice: Advice,
	}
	if class := a.Class(f.Class); class != nil {
		for _, id := range class.Findings {
			if id != f.ID {
				d.Peers = append(d.Peers, id)
			}
		}
	}
	lines, err := p.source(a.Commit, f.Claim)
	if err != nil {
		d.NoContext = err.Error()
	}
	for n := max(1, f.Locator.Line-margin); n <= min(len(lines), f.Locator.End+margin) && len(d.Context) < maxContext; n++ {
		line := lines[n-1]
		d.Context = append(d.Context, SourceLine{n, line[:min(len(line), maxLine)], len(line) > maxLine})
	}
	return d
}

// sheet is lines for a terminal.
type sheet []screen.Line

func (s *sheet) add(style screen.Style, format string, args ...any) {
	*s = append(*s, screen.Line{Style: style, Text: text.Escape(strings.ReplaceAll(fmt.Sprintf(format, args...), "\t", "    "))})
}

func (s *sheet) heading(words string) {
	s.add(screen.Plain, "")
	s.add(screen.Bold, "%s", words)
}

// quote puts a bar before another's words, so that they cannot pass for ours.
func (s *sheet) quote(words string) {
	for _, line := range Lines(words) {
		s.add(screen.Plain, "  │ %s", line)
	}
}

// Lines spells the detail for a terminal.
func (d *Detail) Lines() []screen.Line {
	var s sheet
	s.add(screen.Bold, "%s  %s  %s  %s", d.ID, d.Severity, d.Status, d.Title)
	s.add(screen.Cyan, "%s", d.Locator)
	for _, fact := range d.Facts() {
		if fact.Label == "Class" {
			fact.Value += ", with " + some(d.Peers)
		}
		s.add(screen.Plain, "%-14s %s", fact.Label+":", fact.Value)
	}
	if d.Body != "" {
		s.heading("The agent says")
		s.quote(d.Body)
	}
	s.heading(fmt.Sprintf("In commit %.12s", d.Commit))
	d.context(&s)
	s.heading("Quote")
	s.quote(d.Quote)
	s.heading("History")
	for _, step := range d.History {
		s.add(screen.Plain, "  %s", StepWords(step))
		s.quote(step.Note)
	}
	if d.Fix != nil {
		s.heading("The start of the latest fix")
		s.quote(d.Fix.Patch)
	}
	return s
}

func (d *Detail) context(s *sheet) {
	last := d.Locator.End
	for _, l := range d.Context {
		style, mark := screen.Plain, " "
		if last = l.Number; d.Locator.Line <= l.Number && l.Number <= d.Locator.End {
			style, mark = screen.Yellow, ">"
		}
		s.add(style, "%s %4d │ %s%s", mark, l.Number, l.Text, either(l.Cut, " …", ""))
	}
	if d.NoContext != "" {
		s.add(screen.Red, "  cannot be shown: %s", d.NoContext)
	} else if last < d.Locator.End {
		s.add(screen.Plain, "  and %s", text.Count(d.Locator.End-last, "more line"))
	}
}
