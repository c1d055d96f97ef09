package patch

import "cordon/internal/change/lines"

// contextLines is how many unchanged lines surround a change.
const contextLines = 3

// Hunk is a run of changed lines with their context. A start is the number of
// lines before it.
type Hunk struct {
	OldStart, OldCount int
	NewStart, NewCount int
	Lines              []Line
}

// Line is one line of a hunk.
type Line struct {
	Op   byte   // ' ', '-' or '+'
	Text string // with its newline, if it has one
}

func hunks(old, now []string) (all []Hunk) {
	for edits := lines.Diff(old, now); len(edits) > 0; {
		lead := min(contextLines, edits[0].Start)
		h := Hunk{OldStart: edits[0].Start - lead, NewStart: edits[0].ReplStart - lead}
		at := h.OldStart
		for ; len(edits) > 0 && edits[0].Start-at <= 2*contextLines; edits = edits[1:] {
			e := edits[0]
			h.add(' ', old[at:e.Start])
			h.add('-', old[e.Start:e.End])
			h.add('+', now[e.ReplStart:e.ReplEnd])
			at = e.End
		}
		h.add(' ', old[at:min(at+contextLines, len(old))])
		all = append(all, h)
	}
	return all
}

func (h *Hunk) add(op byte, text []string) {
	for _, line := range text {
		h.Lines = append(h.Lines, Line{op, line})
	}
	if op != '+' {
		h.OldCount += len(text)
	}
	if op != '-' {
		h.NewCount += len(text)
	}
}
