package review

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"cordon/internal/change"
	"cordon/internal/text"
)

const (
	minWidth, minHeight = 20, 8
	// gutter is the room left of the diff for the current hunk's bar and each
	// hunk's verdict.
	gutter = 3
)

// style is the parameter of an SGR sequence.
type style string

const (
	plain   style = "0"
	bold    style = "1"
	reverse style = "7"
	red     style = "31"
	green   style = "32"
	yellow  style = "33"
	cyan    style = "36"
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

// view returns the screen's lines, from the top. None is wider than the screen.
func (m *model) view() []line {
	var screen []line
	add := func(s style, content string) {
		content, _ = cut(content, m.width)
		if s == reverse {
			content += strings.Repeat(" ", m.width-columns(content))
		}
		screen = append(screen, line{style: s, text: content})
	}

	taken := 0
	for _, f := range m.files {
		taken += one(f.has(accepted))
	}
	add(reverse, fmt.Sprintf(" %s: %s, %d accepted", text.Escape(m.title), text.Count(len(m.files), "file"), taken))
	first := max(0, min(m.at-m.listHeight()/2, len(m.files)-m.listHeight()))
	for i := first; i < first+m.listHeight(); i++ {
		add(m.listRow(i))
	}
	add(reverse, m.position())
	for _, row := range m.body() {
		add(row.style, row.text)
	}
	for len(screen) < m.height-1 {
		add(plain, "")
	}
	if m.message != "" {
		add(yellow, text.Escape(m.message))
	} else {
		add(reverse, " "+keysInBrief)
	}
	return screen
}

func (m *model) listRow(i int) (style, string) {
	f := m.files[i]
	m.fail(f.count(m.set))
	s, pointer := plain, " "
	if f.Held || f.Conflict != "" || f.secret {
		s = yellow
	}
	if i == m.at {
		s, pointer = s+";"+bold, ">"
	}
	left := fmt.Sprintf("%s [%s] %s ", pointer, f.mark(), f.letter())
	right := "  " + strings.Join(f.facts(), " ")
	// The name gives way to the flags, however long the box has made it.
	return s, left + shorten(f.name(), m.width-columns(left+right)) + right
}

func (m *model) position() string {
	where := fmt.Sprintf("  file %d/%d", m.at+1, len(m.files))
	if hunks := len(m.file().verdicts); hunks > 1 {
		where += fmt.Sprintf(", hunk %d/%d", m.hunk+1, hunks)
	}
	if below := len(m.rows) - m.top - m.diffHeight(); below > 0 {
		where += ", " + text.Count(below, "more line")
	}
	return " " + shorten(m.file().name(), m.width-1-columns(where)) + where
}

func (m *model) body() (rows []line) {
	if m.mode == helping {
		for row := range strings.SplitSeq(keysInFull, "\n") {
			rows = append(rows, line{style: plain, text: " " + row})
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

// runeColumns errs on the wide side for combining marks, so text that is said
// to fit does fit.
func runeColumns(r rune) int {
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func columns(s string) (n int) {
	for _, r := range s {
		n += runeColumns(r)
	}
	return n
}

// cut splits s after as much as fits in room columns.
func cut(s string, room int) (head, rest string) {
	for i, r := range s {
		if room -= runeColumns(r); room < 0 {
			return s[:i], s[i:]
		}
	}
	return s, ""
}

// shorten drops the start of s, if need be, to fit it in room columns.
func shorten(s string, room int) string {
	over := columns(s) - room
	if over <= 0 {
		return s
	}
	// One for the ellipsis, and one in case the cut falls in a wide character.
	_, rest := cut(s, over+2)
	return "…" + rest
}
