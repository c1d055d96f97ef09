package install

import (
	"bytes"
	"cmp"
	"slices"
)

const space = " \t\r\n"

// span is an item of a list, or a key with its value.
type span struct {
	start, end int
	comma      int // where the comma after it is, or 0
}

func (d document) spans(container node) (list []span) {
	add := func(start int, value node) {
		s := span{start: start, end: value.EndOffset}
		if next := s.end + len(value.AfterExtra); d.data[next] == ',' {
			s.comma = next
		}
		list = append(list, s)
	}
	for _, m := range container.members() {
		add(m.Name.StartOffset, node{&m.Value})
	}
	for _, item := range container.items() {
		add(item.StartOffset, item)
	}
	return list
}

func splice(data []byte, start, end int, with string) []byte {
	return slices.Concat(data[:start], []byte(with), data[end:])
}

// newline returns the way in which data ends its first line.
func newline(data []byte) string {
	if i := bytes.IndexByte(data, '\n'); i > 0 && data[i-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}

// indent returns the blanks that begin the line of an offset, and whether
// nothing else is before it.
func (d document) indent(offset int) (blanks string, first bool) {
	line := d.data[bytes.LastIndexByte(d.data[:offset], '\n')+1 : offset]
	rest := bytes.TrimLeft(line, " \t")
	return string(line[:len(line)-len(rest)]), len(rest) == 0
}

// unit is one level of the document's indentation.
func (d document) unit() string {
	if top := d.spans(d.root); len(top) > 0 {
		if blanks, first := d.indent(top[0].start); first {
			return cmp.Or(blanks, "  ")
		}
	}
	return "  "
}

func (d document) lines(value any, indent, eol string) string {
	return string(bytes.ReplaceAll(encode(value, indent, d.unit()), []byte("\n"), []byte(eol)))
}

// insert adds a last item to a list, or with a key to an object, in the style
// of its neighbours. It reports whether it had to spread a bare pair of
// brackets over several lines. Otherwise delete undoes it exactly.
func (d document) insert(container node, key string, value any) (data []byte, spread bool) {
	siblings, closing := d.spans(container), container.EndOffset-1
	at := len(bytes.TrimRight(d.data[:closing], space))
	outer, _ := d.indent(container.StartOffset)
	indent, tail := outer+d.unit(), d.data[at:closing]
	if len(siblings) > 0 {
		if blanks, first := d.indent(siblings[len(siblings)-1].start); first {
			indent = blanks
		}
	}
	if key != "" {
		key = `"` + key + `": `
	}
	var added string
	switch eol := newline(tail); {
	case bytes.Contains(tail, []byte("\n")):
		at += bytes.Index(tail, []byte(eol))
		added = eol + indent + key + d.lines(value, indent, eol)
	case closing == container.StartOffset+1 && (container == d.root || bytes.Contains(d.data[d.root.StartOffset:d.root.EndOffset], []byte("\n"))):
		eol, spread = newline(d.data), true
		added = eol + indent + key + d.lines(value, indent, eol) + eol + outer
	default:
		added = key + string(encode(value, "", ""))
	}
	if len(siblings) == 0 {
		return splice(d.data, at, at, added), spread
	}
	last := siblings[len(siblings)-1]
	if last.comma != 0 {
		return splice(d.data, at, at, added+","), false
	}
	return splice(splice(d.data, at, at, added), last.end, last.end, ","), false
}

// replace puts a value in the place of another.
func (d document) replace(old node, value any) []byte {
	with, was := string(encode(value, "", "")), d.data[old.StartOffset:old.EndOffset]
	if bytes.Contains(was, []byte("\n")) {
		indent, _ := d.indent(old.StartOffset)
		with = d.lines(value, indent, newline(was))
	}
	return splice(d.data, old.StartOffset, old.EndOffset, with)
}

// delete takes out one item with its comma, and its line if it had that alone.
func (d document) delete(container node, i int) []byte {
	siblings, data := d.spans(container), d.data
	s := siblings[i]
	if s.comma != 0 {
		data = splice(data, s.comma, s.comma+1, "")
	}
	blanks, first := d.indent(s.start)
	if first && bytes.HasPrefix(bytes.TrimLeft(data[s.end:], " \t\r"), []byte("\n")) {
		s.start = len(bytes.TrimSuffix(data[:s.start-len(blanks)-1], []byte("\r")))
	}
	data = splice(data, s.start, s.end, "")
	if s.comma == 0 && i > 0 {
		data = splice(data, siblings[i-1].comma, siblings[i-1].comma+1, "")
	}
	return data
}

// bare reports whether a container holds nothing, not even a comment.
func (d document) bare(container node) bool {
	return len(bytes.Trim(d.data[container.StartOffset+1:container.EndOffset-1], space)) == 0
}
