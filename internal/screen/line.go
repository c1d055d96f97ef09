package screen

import (
	"strings"

	"golang.org/x/text/width"
)

// Style is the parameter of an SGR sequence.
type Style string

// The styles.
const (
	Plain   Style = "0"
	Bold    Style = "1"
	Reverse Style = "7"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Cyan    Style = "36"
)

// Line is one row of a screen. Its text must be safe to print.
type Line struct {
	Style Style
	Text  string
}

// Fit makes a line of at most room columns. A Reverse one fills them.
func Fit(s Style, text string, room int) Line {
	text, _ = Cut(text, room)
	if s == Reverse {
		text += strings.Repeat(" ", room-Columns(text))
	}
	return Line{s, text}
}

// Wrap breaks s into rows of room columns, at least three, and marks each that
// continues another. A long line is never cut: its end may be what matters.
func Wrap(s string, room int) (rows []string) {
	for lead := ""; ; lead = "↳" {
		var part string
		part, s = Cut(s, room-Columns(lead))
		if rows = append(rows, lead+part); s == "" {
			return rows
		}
	}
}

// runeColumns errs on the wide side for combining marks, so text that is said
// to fit does fit.
func runeColumns(r rune) int {
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Columns is the width of s.
func Columns(s string) (n int) {
	for _, r := range s {
		n += runeColumns(r)
	}
	return n
}

// Cut splits s after as much as fits in room columns.
func Cut(s string, room int) (head, rest string) {
	for i, r := range s {
		if room -= runeColumns(r); room < 0 {
			return s[:i], s[i:]
		}
	}
	return s, ""
}

// Shorten drops the start of s, if need be, to fit it in room columns.
func Shorten(s string, room int) string {
	over := Columns(s) - room
	if over <= 0 {
		return s
	}
	// One for the ellipsis, and one in case the cut falls in a wide character.
	_, rest := Cut(s, over+2)
	return "…" + rest
}
