package work

import (
	"bytes"
	"io"

	"cordon/internal/text"
)

// maxLine is where a line of an agent's is broken.
const maxLine = 4 << 10

// lines passes on what an agent prints, so that no line of it can act on a
// terminal or pass for cordon's own.
type lines struct {
	to   io.Writer
	name string
	line []byte
}

func newLines(to io.Writer, name string) *lines { return &lines{to: to, name: name} }

func (l *lines) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0 && l.to != nil; {
		piece, _, ended := bytes.Cut(rest[:min(len(rest), maxLine-len(l.line))], []byte{'\n'})
		l.line, rest = append(l.line, piece...), rest[len(piece):]
		if ended {
			rest = rest[1:]
		}
		if ended || len(l.line) == maxLine {
			l.flush()
		}
	}
	return len(p), nil
}

func (l *lines) flush() {
	if len(l.line) > 0 { // what is shown is no result, so its loss is no failure
		_, _ = io.WriteString(l.to, l.name+" | "+text.EscapeLines(string(bytes.TrimSuffix(l.line, []byte{'\r'})))+"\n")
	}
	l.line = l.line[:0]
}
