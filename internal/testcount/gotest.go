package testcount

import "bytes"

// Go's tests are counted by their leaves, so that a test whose subtests were
// all skipped is no pass.

// maxRunning bounds the tests of go test -json that are followed at once.
const maxRunning = 4096

type goState struct {
	counts   Counts
	top      []byte // the last top-level test, with a slash
	passed   int    // the indent of the last verdict, plus 1, if it was a pass
	failed   int    // the indent of the last failure
	named    bool   // this package has named a test
	verbose  bool   // a pass or a skip was named
	partial  bool   // a package failed and kept its passes to itself
	presumed int    // packages that passed and named no test
}

// goVerdict reads "--- PASS: TestName (0.00s)". Subtests follow their parent.
func (r *Reader) goVerdict(b []byte, indent int) bool {
	pass, fail, skip := starts(b, "--- PASS: "), starts(b, "--- FAIL: "), starts(b, "--- SKIP: ")
	if !pass && !fail && !skip || !ends(b, "s)") {
		return false
	}
	g := &r.stream().golang
	name, _, _ := bytes.Cut(b[len("--- PASS: "):], []byte(" "))
	if indent == 0 {
		g.top = append(append(g.top[:0], name...), '/')
	} else if g.top == nil || !bytes.HasPrefix(name, g.top) {
		return true // quoted in a test's log
	}
	r.count("go", Counts{})
	if g.passed > 0 && indent >= g.passed {
		g.counts.Passed--
	}
	g.passed, g.named, g.verbose = 0, true, g.verbose || !fail
	switch {
	case pass:
		g.counts.add(Counts{Passed: 1})
		g.passed = indent + 1
	case skip:
		g.counts.add(Counts{Skipped: 1})
	default:
		if indent <= g.failed { // otherwise it takes its parent's place
			g.counts.add(Counts{Failed: 1})
		}
		g.failed = indent
	}
	return true
}

// goPackage reads the line that ends a package.
func (r *Reader) goPackage(b []byte) bool {
	ok, fail := starts(b, "ok  \t"), starts(b, "FAIL\t")
	if !ok && !fail && !starts(b, "?   \t") {
		return false
	}
	r.count("go", Counts{})
	g := &r.stream().golang
	switch {
	case fail:
		g.partial = g.partial || !g.verbose
	case !ok:
		return true // may come in the middle of another package's output
	case !g.named && !holds(b, "[no tests to run]"):
		g.presumed = min(g.presumed+1, maxCount)
	}
	g.named = false
	return true
}

// subtests says what has ended beneath a running test.
type subtests struct{ any, failed bool }

// goEvent reads a line of go test -json, where subtests end before their parent.
func (r *Reader) goEvent(b []byte) bool {
	if !starts(b, `{"Time":"`) && !starts(b, `{"Action":"`) {
		return false
	}
	action := jsonField(b, `"Action":"`)
	var c Counts
	switch string(action) {
	case "run":
	case "pass":
		c.Passed = 1
	case "fail":
		c.Failed = 1
	case "skip":
		c.Skipped = 1
	default:
		return true
	}
	pkg, test := jsonField(b, `"Package":"`), jsonField(b, `"Test":"`)
	if len(pkg)+len(test) == 0 {
		return true
	}
	r.count("go", Counts{})
	if len(test) == 0 {
		return true
	}
	key := string(pkg) + " " + string(test)
	if c == (Counts{}) {
		if len(r.running) < maxRunning {
			r.running[key] = subtests{}
		}
		return true
	}
	if sub := r.running[key]; !sub.any || c.Failed > 0 && !sub.failed {
		r.total.add(c)
	}
	delete(r.running, key)
	for i := len(key) - 1; i > len(pkg); i-- {
		if key[i] != '/' {
			continue
		}
		if sub, ok := r.running[key[:i]]; ok {
			r.running[key[:i]] = subtests{true, sub.failed || c.Failed > 0}
			break
		}
	}
	return true
}

// jsonField returns the still-escaped string that follows opening.
func jsonField(b []byte, opening string) []byte {
	_, b, _ = bytes.Cut(b, []byte(opening))
	for i := 0; i < len(b); i++ {
		switch b[i] {
		case '\\':
			i++
		case '"':
			return b[:i]
		}
	}
	return nil
}
