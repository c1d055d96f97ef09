package testcount

import (
	"bytes"
	"slices"
)

const (
	halfLine   = 1024 // of a longer line, this much of each end is read
	maxStreams = 256  // prefixes followed apart; any more share one state
	maxPrefix  = 100
)

// Reader takes a command's output and counts the tests in it. Give it stdout
// and stderr merged, in the order written. It is not safe for concurrent use.
type Reader struct {
	partial []byte // the unfinished line
	plain   []byte // scratch for a line without colours
	prefix  []byte // of the line being read

	total    Counts
	runners  []string
	script   scriptState
	main     stream
	prefixed map[string]*stream
	running  map[string]subtests // by package and name, in go test -json
}

// stream is the state of the formats that span lines. Task runners interleave
// their tasks' lines, so each prefix has its own.
type stream struct {
	golang   goState
	tap      tapState
	node     nodeState
	pytest   pytestState
	gradle   gradleState
	unittest int  // the number of "Ran N tests", plus 1, until its verdict
	mocha    bool // "N passing" was seen
	nextest  bool // between its start and its summary
}

// NewReader returns a Reader that has seen no output.
func NewReader() *Reader {
	return &Reader{prefixed: map[string]*stream{}, running: map[string]subtests{}}
}

// Write takes more output. It never fails.
func (r *Reader) Write(p []byte) (int, error) {
	n := len(p)
	for {
		// A flood of "y" is common, and TAP's "}" is the only such line that matters.
		for len(r.partial) == 0 && len(p) > 1 && p[1] == '\n' && p[0] != '}' {
			p = p[2:]
		}
		i := bytes.IndexByte(p, '\n')
		switch {
		case i < 0:
			r.hold(p)
			return n, nil
		case len(r.partial) == 0 && i <= 2*halfLine:
			r.line(p[:i])
		default:
			r.hold(p[:i])
			r.flush()
		}
		p = p[i+1:]
	}
}

// hold adds p to the unfinished line, keeping only the two ends of a long one.
func (r *Reader) hold(p []byte) {
	if len(p) > 4*halfLine {
		r.hold(p[:halfLine])
		p = p[len(p)-halfLine:]
	}
	if r.partial = append(r.partial, p...); len(r.partial) > 2*halfLine {
		r.partial = append(r.partial[:halfLine], r.partial[len(r.partial)-halfLine:]...)
	}
}

func (r *Reader) flush() {
	r.line(r.partial)
	r.partial = r.partial[:0]
}

// Result returns the counts. Call it when the output has ended: it takes an
// unfinished line as whole.
func (r *Reader) Result() Result {
	r.flush()
	if r.script.idle && !r.script.busy {
		r.count("npm", Counts{})
	}
	res := Result{Counts: r.total}
	res.Add(Result{Runners: r.runners})
	res.Add(r.main.unsettled())
	for _, s := range r.prefixed {
		res.Add(s.unsettled())
	}
	return res
}

// unsettled is what the stream has seen that no summary has accounted for.
func (s *stream) unsettled() Result {
	res := Result{Counts: s.golang.counts}
	if s.tap.framed {
		res.Add(Result{Counts: s.tap.counts, Runners: []string{"tap"}})
	}
	res.add(s.pytest.progress)
	presumed := s.gradle.presumed
	if !s.golang.verbose {
		presumed += s.golang.presumed
	}
	res.Add(Result{
		Counts:   Counts{Passed: presumed},
		presumed: presumed,
		AtLeast:  presumed+s.golang.presumed > 0 || s.golang.partial,
	})
	return res
}

// count records that runner spoke, and adds its tests.
func (r *Reader) count(runner string, c Counts) {
	if !r.saw(runner) {
		r.runners = append(r.runners, runner)
	}
	r.total.add(c)
}

func (r *Reader) saw(runner string) bool { return slices.Contains(r.runners, runner) }

// stream returns the state for the prefix of the line being read.
func (r *Reader) stream() *stream {
	if len(r.prefix) == 0 {
		return &r.main
	}
	s := r.prefixed[string(r.prefix)]
	if s == nil {
		if len(r.prefixed) == maxStreams {
			return &r.main
		}
		s = new(stream)
		r.prefixed[string(r.prefix)] = s
	}
	return s
}

// line reads one line as a terminal would show it, with or without a prefix.
func (r *Reader) line(b []byte) {
	if len(b) == 0 {
		return
	}
	if bytes.IndexByte(b, 0x1b) >= 0 {
		r.plain = appendPlain(r.plain[:0], b)
		b = r.plain
	}
	for len(b) > 0 && (b[len(b)-1] == '\r' || b[len(b)-1] == ' ') {
		b = b[:len(b)-1]
	}
	if bytes.IndexByte(b, '\r') >= 0 {
		b = b[bytes.LastIndexByte(b, '\r')+1:]
	}
	r.prefix = nil
	rest := b
	for range 3 {
		if r.read(rest) {
			return
		}
		n := prefixLen(rest)
		if n == 0 {
			break
		}
		rest = rest[n:]
		r.prefix = b[:min(len(b)-len(rest), maxPrefix)]
	}
	// Go puts a verdict straight after output that lacks a newline.
	if len(rest) > 0 && rest[0] != ' ' && rest[0] != '\t' && ends(rest, "s)") {
		if i := bytes.LastIndex(rest, []byte("--- ")); i > 0 {
			if r.prefixed[string(r.prefix)] == nil {
				r.prefix = nil // it was the test's own "label: "
			}
			r.goVerdict(rest[i:], 0)
		}
	}
}

// read offers a line to the formats that can start as it does. Most must start
// in the first column, because runners indent what their tests print.
func (r *Reader) read(b []byte) bool {
	indent := 0
	for indent < len(b) && b[indent] == ' ' {
		indent++
	}
	if b = b[indent:]; len(b) == 0 {
		return true
	}
	top := indent == 0
	switch b[0] {
	case '-':
		return r.goVerdict(b, indent)
	case '{':
		return top && r.goEvent(b)
	case '?':
		return top && r.goPackage(b)
	case 'o':
		return top && r.goPackage(b) || r.tapPoint(b, indent)
	case 'n':
		return r.tapPoint(b, indent) || top && r.pytestSummary(b)
	case '}':
		return r.tapClose(b, indent)
	case '#':
		return top && r.nodeSummary(b[1:])
	case "ℹ"[0]: // also ✔ and ▶
		return r.nodeSpec(b, indent)
	case '=':
		return top && r.pytestSummary(b)
	case '.', 's', 'x', 'X', 'E':
		return top && r.pytestProgress(b)
	case 'F':
		return top && (r.goPackage(b) || r.unittest(b) || r.pytestProgress(b))
	case 'O':
		return top && (r.phpunit(b) || r.unittest(b))
	case 'R':
		return top && r.unittest(b)
	case 'N':
		return top && (r.noTests(b) || r.unittest(b))
	case 'T':
		return top && (r.maven(b) || r.phpunit(b) || r.jest(b) || r.tapVersion(b)) || !top && r.vitest(b)
	case 'm':
		return top && r.makeIdle(b)
	case 't':
		return top && r.cargo(b)
	case 'S':
		return r.nextest(b)
	case '>':
		return top && (r.gradleTask(b) || r.npmScript(b))
	case ':':
		return top && r.gradleTask(b)
	case '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		switch _, rest := number(b); {
		case starts(rest, ".."):
			return r.tapPlan(b, indent)
		case starts(rest, "/"):
			return r.ctest(b) || top && r.pytestSummary(b)
		case starts(rest, " "):
			return !top && r.mocha(b) || top && (r.rspec(b) || r.gradleSummary(b) || r.pytestSummary(b))
		}
	}
	return false
}

// prefixLen measures what a task runner put before a line: "[name] ",
// "pkg:task: ", "pkg task: " or "name | ". CTest's "12: " is left on, since
// CTest counts that test itself.
func prefixLen(b []byte) int {
	if len(b) == 0 || b[0] == ' ' || b[0] == '\t' {
		return 0
	}
	b = b[:min(len(b), maxPrefix)]
	if b[0] == '[' {
		if i := bytes.Index(b, []byte("] ")); i > 0 {
			return i + 2
		}
		return 0
	}
	i := bytes.IndexByte(b, ' ')
	if i < 0 || isDigit(b[0]) {
		return 0
	}
	if b[i-1] == ':' {
		if i > 1 && isDigit(b[i-2]) && bytes.IndexByte(b[:i], '.') >= 0 {
			return 0 // a diagnostic's file.c:12:
		}
		return i + 1
	}
	for i < len(b) && b[i] == ' ' {
		i++
	}
	if starts(b[i:], "| ") {
		return i + 2
	}
	if j := bytes.IndexByte(b[i:], ' '); j > 0 && b[i+j-1] == ':' && starts(b[i:], "test") {
		return i + j + 1
	}
	return 0
}

// appendPlain appends b without its terminal escape sequences.
func appendPlain(dst, b []byte) []byte {
	for {
		i := bytes.IndexByte(b, 0x1b)
		if i < 0 {
			return append(dst, b...)
		}
		dst, b = append(dst, b[:i]...), b[i+1:]
		n := 0
		switch {
		case starts(b, "["):
			n = 1
			for n < len(b) && b[n] < '@' {
				n++
			}
		case starts(b, "]"):
			for n < len(b) && b[n] != '\a' && b[n] != 0x1b {
				n++
			}
			if n < len(b) && b[n] == 0x1b {
				n-- // the terminator is a sequence of its own
			}
		case starts(b, "("):
			n = 1
		}
		b = b[min(n+1, len(b)):]
	}
}
