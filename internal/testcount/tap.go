package testcount

import (
	"bytes"
	"strings"
)

type tapState struct {
	counts Counts
	framed bool // a plan or a version was seen, so "ok 1" is no accident
	indent int  // of the last point or plan; a shallower point is its parent
}

func (r *Reader) tapVersion(b []byte) bool {
	if !starts(b, "TAP version 1") {
		return false
	}
	r.settleTAP()
	s := r.stream()
	s.tap.framed, s.node = true, nodeState{}
	return true
}

// settleTAP ends a TAP document.
func (r *Reader) settleTAP() {
	t := &r.stream().tap
	if t.framed {
		r.count("tap", t.counts)
	}
	*t = tapState{}
}

func (r *Reader) tapPlan(b []byte, indent int) bool {
	first, rest, ok := match(b, "#..#")
	if !ok || first != 1 || len(rest) > 0 && !starts(rest, " #") {
		return false
	}
	t := &r.stream().tap
	t.framed, t.indent = t.framed || indent == 0, indent
	return true
}

// tapClose ends subtests in braces, whose parent came first.
func (r *Reader) tapClose(b []byte, indent int) bool {
	if len(b) == 1 {
		t := &r.stream().tap
		t.indent = min(t.indent, indent)
	}
	return len(b) == 1
}

// tapPoint reads "ok 1 - name # SKIP why". Only leaves count.
func (r *Reader) tapPoint(b []byte, indent int) bool {
	b, failed := bytes.CutPrefix(b, []byte("not "))
	if !starts(b, "ok") || len(b) > 2 && b[2] != ' ' || indent%4 != 0 {
		return false
	}
	s := r.stream()
	t := &s.tap
	parent := indent < t.indent
	t.indent = indent
	switch {
	case ends(b, " {") && holds(b, " # "):
	case parent && (!failed || t.counts.Failed > 0):
	case hasDirective(b):
		t.counts.add(Counts{Skipped: 1})
	case failed:
		t.counts.add(Counts{Failed: 1})
	default:
		t.counts.add(Counts{Passed: 1})
		if _, name, ok := match(b, "ok # - "); ok && indent == 0 {
			s.node.passed(name)
		}
	}
	return true
}

func hasDirective(b []byte) bool {
	for {
		i := bytes.IndexByte(b, '#')
		if i < 0 {
			return false
		}
		escaped := i > 0 && b[i-1] == '\\'
		b = bytes.TrimLeft(b[i+1:], " ")
		if word := b[:min(len(b), 4)]; !escaped && (bytes.EqualFold(word, []byte("skip")) || bytes.EqualFold(word, []byte("todo"))) {
			return true
		}
	}
}

type nodeState struct {
	counts  Counts
	summary bool // "suites N", which other TAP producers lack, was seen
	nested  bool // the next top-level result closes a suite
	files   int  // files without tests, each of which node counts as a pass
}

func (n *nodeState) passed(name []byte) {
	if (ends(name, "js") || ends(name, "ts")) && isScript(string(name)) {
		n.files = min(n.files+1, maxCount)
	}
}

// isScript reports whether a test's name is the path of a JavaScript test file.
func isScript(name string) bool {
	return isJavaScript(name) && (strings.HasPrefix(name, "/") || !strings.Contains(name, " ") && IsTestFile(name))
}

// nodeSpec reads node:test's spec reporter.
func (r *Reader) nodeSpec(b []byte, indent int) bool {
	switch {
	case indent > 0:
		return false
	case starts(b, "ℹ"):
		r.settleTAP() // another runner's
		return r.nodeSummary(b[len("ℹ"):])
	case starts(b, "▶ "):
		r.stream().node.nested = !ends(b, "ms)")
	case starts(b, "✖ "):
		r.stream().node.nested = false
	case starts(b, "✔ "):
		n := &r.stream().node
		if i := bytes.LastIndex(b, []byte(" (")); i > len("✔ ") && !n.nested {
			n.passed(b[len("✔ "):i])
		}
		n.nested = false
	default:
		return false
	}
	return true
}

// nodeSummary reads a line of the totals, which replace the TAP points before.
func (r *Reader) nodeSummary(b []byte) bool {
	if !starts(b, " ") {
		return false
	}
	word, value, _ := bytes.Cut(b[1:], []byte(" "))
	if len(value) == 0 || !isDigit(value[0]) {
		return false
	}
	n, _ := number(value)
	switch s := r.stream(); string(word) {
	case "suites":
		s.node.counts, s.node.summary = Counts{}, true
	case "pass":
		s.node.counts.Passed = max(n-s.node.files, 0)
	case "fail", "cancelled":
		s.node.counts.add(Counts{Failed: n})
	case "skipped", "todo":
		s.node.counts.add(Counts{Skipped: n})
	case "duration_ms":
		if s.node.summary {
			r.count("node", s.node.counts)
			s.tap, s.node = tapState{}, nodeState{}
		}
	}
	return true
}
