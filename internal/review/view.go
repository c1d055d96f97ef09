package review

import (
	"fmt"
	"slices"
	"strings"

	"cordon/internal/change"
	"cordon/internal/screen"
	"cordon/internal/text"
)

const (
	minWidth, minHeight = 20, 8
	// gutter is the room left of the diff for the current hunk's bar and each
	// hunk's verdict.
	gutter = 3
)

const keysInBrief = "y/n hunk  a/d file  A all  ←/→ files  ↑/↓ scroll  Enter apply  q quit  ? help"

const keysInFull = `y  n       accept, reject this hunk
a  d       accept, reject this file
A          accept all that is undecided, but for held and conflicting files
!          accept this file although it is held
]  [       next, previous hunk
→  ←       next, previous file (also l h, Tab)
↓  ↑       scroll (also j k); Space b by the page; G g to the ends
Enter      apply what is accepted
q          leave without applying

What you reject or leave undecided stays pending in the box.`

func (m *model) listHeight() int { return min(len(m.files), max(1, (m.height-3)/3)) }

func (m *model) diffHeight() int { return m.height - 3 - m.listHeight() }

// View implements screen.Model.
func (m *model) View() (lines []screen.Line) {
	add := func(s screen.Style, content string) { lines = append(lines, screen.Fit(s, content, m.width)) }

	taken := 0
	for _, f := range m.files {
		taken += one(f.has(accepted))
	}
	add(screen.Reverse, fmt.Sprintf(" %s: %s, %d accepted", text.Escape(m.title), text.Count(len(m.files), "file"), taken))
	first := max(0, min(m.at-m.listHeight()/2, len(m.files)-m.listHeight()))
	for i := first; i < first+m.listHeight(); i++ {
		add(m.listRow(i))
	}
	add(screen.Reverse, m.position())
	for _, row := range m.body() {
		add(row.style, row.text)
	}
	for len(lines) < m.height-1 {
		add(screen.Plain, "")
	}
	if m.message != "" {
		add(screen.Yellow, text.Escape(m.message))
	} else {
		add(screen.Reverse, " "+keysInBrief)
	}
	return lines
}

func (m *model) listRow(i int) (screen.Style, string) {
	f := m.files[i]
	m.fail(f.count(m.set))
	s, pointer := screen.Plain, " "
	if f.Held || f.Conflict != "" || f.secret {
		s = screen.Yellow
	}
	if i == m.at {
		s, pointer = s+";"+screen.Bold, ">"
	}
	left := fmt.Sprintf("%s [%s] %s ", pointer, f.mark(), f.letter())
	right := "  " + strings.Join(f.facts(), " ")
	// The name gives way to the flags, however long the box has made it.
	return s, left + screen.Shorten(f.name(), m.width-screen.Columns(left+right)) + right
}

func (m *model) position() string {
	where := fmt.Sprintf("  file %d/%d", m.at+1, len(m.files))
	if hunks := len(m.file().verdicts); hunks > 1 {
		where += fmt.Sprintf(", hunk %d/%d", m.hunk+1, hunks)
	}
	if below := len(m.rows) - m.top - m.diffHeight(); below > 0 {
		where += ", " + text.Count(below, "more line")
	}
	return " " + screen.Shorten(m.file().name(), m.width-1-screen.Columns(where)) + where
}

func (m *model) body() (rows []line) {
	if m.mode == helping {
		for row := range strings.SplitSeq(keysInFull, "\n") {
			rows = append(rows, line{style: screen.Plain, text: " " + row})
		}
		return rows[:min(len(rows), m.diffHeight())]
	}
	rows = slices.Clone(m.rows[m.top:min(m.top+m.diffHeight(), len(m.rows))])
	for i, row := range rows {
		bar, mark := " ", " "
		if row.hunk == m.hunk {
			bar = "│"
		}
		if row.hunk >= 0 {
			mark = m.file().verdicts[row.hunk].mark()
		}
		rows[i].text = bar + mark + " " + row.text
	}
	return rows
}

func (v verdict) mark() string { return [...]string{undecided: " ", accepted: "y", rejected: "n"}[v] }

func (f *file) mark() string {
	switch {
	case f.partial():
		return "~"
	case f.has(undecided):
		return undecided.mark()
	}
	return f.verdicts[0].mark()
}

func (f *file) letter() string {
	switch {
	case f.From != nil:
		return "R"
	case f.Status == change.Added:
		return "A"
	case f.Status == change.Deleted:
		return "D"
	}
	return "M"
}

func (f *file) name() string {
	if f.From != nil {
		return text.Shell(f.From.Path) + " → " + text.Shell(f.Path)
	}
	return text.Shell(f.Path)
}

// facts returns the file's flags and counts.
func (f *file) facts() (words []string) {
	for _, flag := range []struct {
		set  bool
		word string
	}{
		{f.Refused, "refused"},
		{f.Held && !f.Refused, "held"},
		{f.Conflict != "", "conflict"},
		{f.Merges, "merges"},
		{f.secret, "secret?"},
		{f.Ignored, "ignored"},
		{f.binary, "binary"},
		{f.added > 0, fmt.Sprintf("+%d", f.added)},
		{f.removed > 0, fmt.Sprintf("-%d", f.removed)},
	} {
		if flag.set {
			words = append(words, flag.word)
		}
	}
	return words
}
