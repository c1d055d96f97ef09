package testcount

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"cordon/internal/text"
)

// Limits of one report.
const (
	maxReport = 256 << 20
	maxDepth  = 64
	// maxWord is how much is kept of a name, and of each end of an attribute's value.
	maxWord = 256
)

// tag is a start tag, an end tag or both, with the attributes that a count needs.
type tag struct {
	element      string // without its namespace prefix
	opens, shuts bool
	name, status string
}

// markup finds the tags of an XML document in constant memory. It demands that
// they nest, passes over all text, and expands no entity. encoding/xml would
// cost every run of cordon its tables at start-up.
type markup struct {
	r    *bufio.Reader
	read int
	err  error    // the first; from then on every byte is 0
	open []string // the elements that have not ended
	word []byte
}

// byte drops NUL, which also reads UTF-16, and makes a space of any other control.
func (m *markup) byte() (c byte) {
	for c == 0 && m.err == nil {
		if m.read++; m.read > maxReport {
			m.err = fmt.Errorf("it is over the limit of %s", text.Size(maxReport))
		} else {
			c, m.err = m.r.ReadByte()
		}
	}
	if c == 0 {
		return 0
	}
	return max(c, ' ')
}

// next returns io.EOF only where a document may end.
func (m *markup) next() (tag, error) {
	for {
		if m.skipPast("<"); m.err != nil && len(m.open) == 0 {
			return tag{}, m.err
		}
		var t tag
		switch c := m.byte(); c {
		case '?':
			m.skipPast("?>")
		case '!':
			m.skipDeclaration()
		default:
			t = m.tag(c)
		}
		switch {
		case errors.Is(m.err, io.EOF):
			return tag{}, io.ErrUnexpectedEOF
		case m.err != nil:
			return tag{}, m.err
		case t.opens || t.shuts:
			return t, m.nest(t)
		}
	}
}

func (m *markup) nest(t tag) error {
	switch last := len(m.open) - 1; {
	case t.opens && len(m.open) == maxDepth:
		return fmt.Errorf("it is nested deeper than %d elements", maxDepth)
	case t.opens && t.shuts:
	case t.opens:
		m.open = append(m.open, t.element)
	case last < 0 || m.open[last] != t.element:
		return fmt.Errorf("it ends an element %.40q that is not the open one", t.element)
	default:
		m.open = m.open[:last]
	}
	return nil
}

// skipPast reads up to and including end, which has at most three bytes.
func (m *markup) skipPast(end string) {
	for last := [3]byte{}; m.err == nil && !ends(last[:], end); {
		last = [3]byte{last[1], last[2], m.byte()}
	}
}

// skipDeclaration reads what follows "<!". The declarations inside a DOCTYPE come as ones of their own.
func (m *markup) skipDeclaration() {
	switch c := m.byte(); c {
	case '-':
		m.byte()
		m.skipPast("-->")
	case '[':
		m.skipPast("]]>")
	default:
		for ; m.err == nil && c != '>' && c != '['; c = m.byte() {
			if c == '"' || c == '\'' {
				m.value(c)
			}
		}
	}
}

// tag reads what follows "<", of which c is the first byte.
func (m *markup) tag(c byte) (t tag) {
	if t.shuts = c == '/'; t.shuts {
		c = m.byte()
	}
	c = m.name(c)
	t.element, t.opens = string(m.word), !t.shuts
	for m.err == nil && c != '>' {
		switch c {
		case ' ', '=':
		case '/':
			t.shuts = true
		case '<':
			m.err = fmt.Errorf("the tag %.40q has no end", t.element)
		case '"', '\'':
			var kept *string
			switch string(m.word) {
			case "name":
				kept = &t.name
			case "status":
				kept = &t.status
			}
			if m.value(c); kept != nil {
				*kept = string(m.word)
			}
		default:
			c = m.name(c)
			continue
		}
		c = m.byte()
	}
	return t
}

// name leaves in word the name that starts with c, and returns the byte after it.
func (m *markup) name(c byte) byte {
	for m.word = m.word[:0]; m.err == nil && bytes.IndexByte([]byte(` =/<>"'`), c) < 0; c = m.byte() {
		if c == ':' {
			m.word = m.word[:0]
		} else if len(m.word) < maxWord {
			m.word = append(m.word, c)
		}
	}
	return c
}

// value leaves in word what stands before the closing quote, without the middle of a long one.
func (m *markup) value(quote byte) {
	m.word = m.word[:0]
	for c := m.byte(); m.err == nil && c != quote; c = m.byte() {
		if len(m.word) == 3*maxWord {
			m.word = append(m.word[:maxWord], m.word[2*maxWord:]...)
		}
		m.word = append(m.word, c)
	}
}
