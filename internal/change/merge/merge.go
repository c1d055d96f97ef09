// Package merge joins two edits of one text.
package merge

import (
	"bytes"
	"slices"

	"cordon/internal/change/lines"
)

// Merge returns base with the changes of both sides. It fails if the sides
// change the same or neighbouring lines in different ways, as git does, or if
// both change content that is not text.
func Merge(base, ours, theirs []byte) (merged []byte, ok bool) {
	switch {
	case bytes.Equal(base, ours):
		return theirs, true
	case bytes.Equal(base, theirs), bytes.Equal(ours, theirs):
		return ours, true
	case !lines.IsText(base) || !lines.IsText(ours) || !lines.IsText(theirs):
		return nil, false
	}
	old := lines.Split(base)
	a, b := newSide(old, ours), newSide(old, theirs)
	emit := func(text []string) {
		for _, line := range text {
			merged = append(merged, line...)
		}
	}
	done := 0
	for len(a.edits)+len(b.edits) > 0 {
		start := min(a.next(), b.next())
		emit(old[done:start])
		// The region grows until no edit of either side touches it.
		fromA, fromB, countA, countB := start+a.shift, start+b.shift, len(a.edits), len(b.edits)
		for done = start; min(a.next(), b.next()) <= done; {
			done = b.take(a.take(done))
		}
		textA, textB := a.text[fromA:done+a.shift], b.text[fromB:done+b.shift]
		switch {
		case countA == len(a.edits):
			emit(textB)
		case countB == len(b.edits), slices.Equal(textA, textB):
			emit(textA)
		default:
			return nil, false
		}
	}
	emit(old[done:])
	return merged, true
}

type side struct {
	text  []string
	edits []lines.Edit // those not yet taken
	shift int          // lines gained by the edits taken
	past  int          // a position after every edit
}

func newSide(base []string, content []byte) *side {
	text := lines.Split(content)
	return &side{text: text, edits: slide(base, text, lines.Diff(base, text)), past: len(base) + 1}
}

// slide widens each edit over every place where the lines that it gains or loses
// could equally be. Among repeated lines two diffs may place the same change
// differently, and it would otherwise be merged in twice.
func slide(base, text []string, edits []lines.Edit) []lines.Edit {
	for i := range edits {
		e := &edits[i]
		low, high := 0, len(base)
		if i > 0 {
			low = edits[i-1].End
		}
		if i+1 < len(edits) {
			high = edits[i+1].Start
		}
		longer, from, to := text, e.ReplStart, e.ReplEnd
		surplus := (to - from) - (e.End - e.Start)
		if surplus < 0 {
			longer, from, to, surplus = base, e.Start, e.End, -surplus
		}
		for k := 1; surplus > 0 && e.Start > low && longer[from-k] == longer[from+surplus-k]; k++ {
			e.Start--
			e.ReplStart--
		}
		for k := 0; surplus > 0 && e.End < high && longer[to-surplus+k] == longer[to+k]; k++ {
			e.End++
			e.ReplEnd++
		}
	}
	return edits
}

func (s *side) next() int {
	if len(s.edits) == 0 {
		return s.past
	}
	return s.edits[0].Start
}

// take consumes the edits that start by end, and returns where they end.
func (s *side) take(end int) int {
	for s.next() <= end {
		e := s.edits[0]
		s.edits, s.shift, end = s.edits[1:], e.ReplEnd-e.End, max(end, e.End)
	}
	return end
}
