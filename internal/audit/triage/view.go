package triage

import (
	"fmt"
	"strings"

	"cordon/internal/audit/ledger"
	"cordon/internal/screen"
	"cordon/internal/text"
)

const minWidth, minHeight = 20, 8

const keysInBrief = "a accept  r reject  d defer  n note  ↑/↓ move  / search  q quit  ? help"

const keysInFull = `a  r  d    accept, reject, defer this finding; recorded at once
A  R  D    the same for all of its class that are reported or deferred
w          accept it, and let it close without its reproduce check
n          write a note for the decision on this finding
↓  ↑       next, previous finding (also j k); PgDn PgUp; G g to the ends
Space  b   scroll the finding (also → ←)
Tab        list those that wait, or all
/          search ids, titles, paths, statuses and classes; Esc clears
q          leave

To change a decision, go back to the finding and decide again.
Findings are advice from agents. Read the code before you believe one.`

func (m *model) listHeight() int { return max(1, min(len(m.rows), (m.height-3)/3)) }

func (m *model) detailHeight() int { return m.height - 3 - m.listHeight() }

// View implements screen.Model.
func (m *model) View() (lines []screen.Line) {
	add := func(s screen.Style, content string) {
		lines = append(lines, screen.Fit(s, text.Escape(content), m.width))
	}
	add(screen.Reverse, m.heading())
	first := max(0, min(m.at-m.listHeight()/2, len(m.rows)-m.listHeight()))
	for i := first; i < min(first+m.listHeight(), len(m.rows)); i++ {
		add(m.listRow(i))
	}
	if len(m.rows) == 0 {
		add(screen.Plain, "  No finding fits. Tab lists all; Esc clears a search.")
	}
	add(screen.Reverse, m.position())
	if m.mode == helping {
		for row := range strings.SplitSeq(keysInFull, "\n") {
			add(screen.Plain, " "+row)
		}
	} else {
		lines = append(lines, m.lines[m.top:min(m.top+m.detailHeight(), len(m.lines))]...)
	}
	for lines = lines[:min(len(lines), m.height-1)]; len(lines) < m.height-1; {
		add(screen.Plain, "")
	}
	add(m.footer())
	return lines
}

func (m *model) heading() string {
	words := fmt.Sprintf(" triage: %d waiting, %d decided now, %d in all", m.waiting, len(m.decided), m.total)
	if m.all {
		words += "; listing all"
	}
	if m.search != "" {
		words += "; /" + m.search
	}
	return words
}

func (m *model) listRow(i int) (screen.Style, string) {
	r, style, pointer := m.rows[i], screen.Plain, " "
	switch {
	case r.waits && r.severity == ledger.Critical:
		style = screen.Red
	case r.waits && r.severity == ledger.Major:
		style = screen.Yellow
	case !r.waits:
		style = screen.Cyan
	}
	if i == m.at {
		style, pointer = style+";"+screen.Bold, ">"
	}
	place := screen.Shorten(text.Escape(r.at.String()), m.width/4)
	place += strings.Repeat(" ", max(0, m.width/4-screen.Columns(place)))
	return style, fmt.Sprintf("%s %-7s %-8s %-9s %s %s", pointer, r.id, r.severity, r.status, place, r.title)
}

func (m *model) position() string {
	where := fmt.Sprintf(" %d/%d", min(m.at+1, len(m.rows)), len(m.rows))
	if below := len(m.lines) - m.top - m.detailHeight(); below > 0 {
		where += ", " + text.Count(below, "more line") + " (Space)"
	}
	return where
}

func (m *model) footer() (screen.Style, string) {
	prompt := func(label, typed string) string {
		return label + screen.Shorten(text.Escape(typed)+"_", m.width-len(label))
	}
	switch {
	case m.mode == noting:
		return screen.Bold, prompt("Note: ", m.note)
	case m.mode == searching:
		return screen.Bold, prompt("Search: ", m.search)
	case m.message != "":
		return screen.Yellow, m.message
	case m.note != "":
		return screen.Yellow, "Press a, r or d to decide with the note: " + m.note
	}
	return screen.Reverse, " " + keysInBrief
}
