package results

import (
	"fmt"
	"strings"
	"time"

	"cordon/internal/text"
)

// MarkdownOpening is how a report in Markdown begins.
const MarkdownOpening = "<!-- generator: " + Generator + " -->\n"

// Markdown spells the report. All that is not ours goes in code spans and
// fences: elsewhere, forges make links of addresses and @names whatever is escaped.
func (r *Report) Markdown() []byte {
	b := fmt.Appendf(nil, MarkdownOpening+"# Audit %d of commit %s\n\n> %s\n\n", r.Audit.Number, span(r.Audit.Commit), r.Advice)
	b = fmt.Appendf(b, "%s It began on %s, and has had %s.\n\n", r.Progress(), r.Audit.Began.UTC().Format(time.DateOnly), text.Count(r.Spent.Runs, "run"))
	if r.Audit.Focus != "" {
		b = fmt.Appendf(b, "Focus: %s\n\n", span(r.Audit.Focus))
	}
	if len(r.Findings) > 0 {
		b = append(b, "| Status | Findings |\n|---|--:|\n"...)
		for _, t := range r.Tallies() {
			b = fmt.Appendf(b, "| %s | %d |\n", t.Status, t.Count)
		}
		b = append(b, '\n')
	}
	b = append(r.Coverage.markdown(b), "## Findings\n\n"...)
	if len(r.Findings) == 0 {
		b = append(b, "None was filed.\n"...)
	}
	for _, f := range r.ByUrgency() {
		b = f.markdown(b)
	}
	return b
}

func (c Coverage) markdown(b []byte) []byte {
	b = fmt.Appendf(b, "## Coverage\n\n%s\n\n", c.Summary())
	for _, p := range c.Passes {
		b = fmt.Appendf(b, "- %s, %s: %s\n  - Paths: %s\n", p.ID, p.Status, span(p.Title), span(text.Shell(p.Paths...)))
		if p.Skipped != "" {
			b = fmt.Appendf(b, "  - **Skipped:** %s\n", span(p.Skipped))
		}
	}
	if c.Unplanned > 0 {
		b = fmt.Appendf(b, "- **In no pass:** %s\n", strings.TrimSpace(span(text.Shell(c.UnplannedPaths...))+" "+c.MoreUnplanned()))
	}
	return append(b, '\n')
}

func (f *Finding) markdown(b []byte) []byte {
	b = fmt.Appendf(b, "### %s %s\n\n**%s**, %s, at %s\n\n", f.ID, span(f.Title), f.Severity, f.Status, span(f.Locator.String()))
	b = append(b, fence("", f.Quote)...)
	if f.Body != "" {
		b = append(append(b, "The agent says:\n\n"...), fence("", f.Body)...)
	}
	for _, fact := range f.Facts() {
		b = fmt.Appendf(b, "- %s: %s\n", fact.Label, span(fact.Value))
	}
	b = append(b, "- History:\n"...)
	for _, step := range f.History {
		if b = fmt.Appendf(b, "  - %s", StepWords(step)); step.Note != "" {
			b = fmt.Appendf(b, ": %s", span(step.Note))
		}
		b = append(b, '\n')
	}
	if b = append(b, '\n'); f.Fix != nil {
		b = append(append(b, "The start of the latest fix:\n\n"...), fence("diff", f.Fix.Patch)...)
	}
	return b
}

// ticks returns a run of at least least backquotes that is longer than any in s.
func ticks(s string, least int) string {
	for run := range strings.FieldsFuncSeq(s, func(r rune) bool { return r != '`' }) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

func span(s string) string {
	if s = text.Escape(s); s == "" || strings.Trim(s, "` ") != s {
		s = " " + s + " "
	}
	return ticks(s, 1) + s + ticks(s, 1)
}

func fence(language, s string) string {
	s = text.EscapeLines(strings.Join(Lines(s), "\n"))
	return ticks(s, 3) + language + "\n" + s + "\n" + ticks(s, 3) + "\n\n"
}
