// Package lines compares texts line by line, for patches and for merges.
package lines

import (
	"bytes"
	"slices"
	"sort"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// Edit replaces the lines a[Start:End] with b[ReplStart:ReplEnd].
type Edit = lcs.Diff

// IsText reports whether content can be treated as lines: it has no NUL.
func IsText(content []byte) bool { return bytes.IndexByte(content, 0) < 0 }

// Split cuts content after each newline.
func Split(content []byte) []string { return slices.Collect(strings.Lines(string(content))) }

// Diff returns the edits that turn a into b, in order, with at least one
// common line between any two.
//
// The library's search gives up after about a hundred differences and calls
// the rest one replacement. So the texts are first cut at lines that occur
// once in each, as patience diff does, and only the gaps are searched.
func Diff(a, b []string) []Edit {
	var edits []Edit
	i, j := 0, 0
	for _, m := range append(anchors(a, b), match{len(a), len(b)}) {
		edits = appendGap(edits, a, b, Edit{Start: i, End: m.a, ReplStart: j, ReplEnd: m.b})
		i, j = m.a+1, m.b+1
	}
	return edits
}

func appendGap(edits []Edit, a, b []string, gap Edit) []Edit {
	for gap.Start < gap.End && gap.ReplStart < gap.ReplEnd && a[gap.Start] == b[gap.ReplStart] {
		gap.Start++
		gap.ReplStart++
	}
	for gap.Start < gap.End && gap.ReplStart < gap.ReplEnd && a[gap.End-1] == b[gap.ReplEnd-1] {
		gap.End--
		gap.ReplEnd--
	}
	removed, added := gap.End-gap.Start, gap.ReplEnd-gap.ReplStart
	switch {
	case removed+added == 0:
		return edits
	case removed == 0 || added == 0 || removed+added == 2:
		return append(edits, gap)
	}
	for _, e := range lcs.DiffLines(a[gap.Start:gap.End], b[gap.ReplStart:gap.ReplEnd]) {
		e = Edit{Start: gap.Start + e.Start, End: gap.Start + e.End, ReplStart: gap.ReplStart + e.ReplStart, ReplEnd: gap.ReplStart + e.ReplEnd}
		if last := len(edits) - 1; last >= 0 && edits[last].End == e.Start {
			edits[last].End, edits[last].ReplEnd = e.End, e.ReplEnd
		} else {
			edits = append(edits, e)
		}
	}
	return edits
}

type match struct{ a, b int }

// anchors returns the longest run, rising in both texts, of lines that occur
// exactly once in each.
func anchors(a, b []string) []match {
	if len(a) == 0 || len(b) == 0 {
		return nil
	}
	type seen struct{ inA, inB, at int32 }
	count := make(map[string]seen, len(a))
	for _, line := range a {
		s := count[line]
		s.inA++
		count[line] = s
	}
	for j, line := range b {
		if s, ok := count[line]; ok {
			count[line] = seen{s.inA, s.inB + 1, int32(j)}
		}
	}
	var unique []match
	var before, tails []int // tails[k] ends the best run of length k+1
	for i, line := range a {
		s := count[line]
		if s.inA != 1 || s.inB != 1 {
			continue
		}
		k := sort.Search(len(tails), func(k int) bool { return unique[tails[k]].b > int(s.at) })
		previous := -1
		if k > 0 {
			previous = tails[k-1]
		}
		if k == len(tails) {
			tails = append(tails, 0)
		}
		tails[k] = len(unique)
		unique, before = append(unique, match{i, int(s.at)}), append(before, previous)
	}
	run := make([]match, len(tails))
	for k := len(tails) - 1; k >= 0; k-- {
		run[k] = unique[tails[k]]
		if k > 0 {
			tails[k-1] = before[tails[k]]
		}
	}
	return run
}
