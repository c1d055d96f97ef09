package check

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"cordon/internal/policy"
)

const (
	// MaxTail is the most that a Result has of a check's output.
	MaxTail = 16 << 10
	// lead is how much more is kept, so that a secret across the cut is still known for one.
	lead = 48 << 10
	// A line that is longer than maxLine is taken in pieces, which overlap.
	maxLine, overlap = 64 << 10, 4 << 10
)

// tail keeps the end of what is written to it.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	const size = MaxTail + lead
	if t.kept = append(t.kept, p[max(0, len(p)-size):]...); len(t.kept) > 4*size {
		t.kept = t.kept[:copy(t.kept, t.kept[len(t.kept)-size:])]
	}
	return len(p), nil
}

// text returns at most MaxTail bytes, from the start of a line if there is one.
func (t *tail) text(redact func(string) string) string {
	s := redact(string(t.kept))
	if len(s) <= MaxTail {
		return s
	}
	s = s[len(s)-MaxTail:]
	if _, rest, _ := strings.Cut(s, "\n"); rest != "" {
		return rest
	}
	return s
}

// matcher looks for patterns in the lines that are written to it.
type matcher struct {
	unmet []*regexp.Regexp
	rest  []byte // of a line that has not ended
}

// newMatcher is for patterns that have been validated.
func newMatcher(patterns []policy.Expression) *matcher {
	m := new(matcher)
	for _, p := range patterns {
		m.unmet = append(m.unmet, regexp.MustCompile(string(p)))
	}
	return m
}

func (m *matcher) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, maxLine) {
		if len(m.unmet) == 0 {
			break
		}
		m.rest = append(m.rest, piece...)
		done := bytes.LastIndexByte(piece, '\n') + 1
		if done > 0 {
			done += len(m.rest) - len(piece)
			m.match(m.rest[:done])
		} else if len(m.rest) > maxLine {
			m.match(m.rest)
			done = len(m.rest) - overlap
		}
		m.rest = m.rest[:copy(m.rest, m.rest[done:])]
	}
	return len(p), nil
}

func (m *matcher) match(lines []byte) {
	m.unmet = slices.DeleteFunc(m.unmet, func(re *regexp.Regexp) bool {
		if prefix, _ := re.LiteralPrefix(); !bytes.Contains(lines, []byte(prefix)) {
			return false
		}
		for line := range bytes.Lines(lines) {
			if re.Match(bytes.TrimRight(line, "\r\n")) {
				return true
			}
		}
		return false
	})
}

// missing returns the first pattern that no line has matched, or "". The output has ended.
func (m *matcher) missing() string {
	if m.match(m.rest); len(m.unmet) == 0 {
		return ""
	}
	return m.unmet[0].String()
}
