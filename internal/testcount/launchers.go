package testcount

import (
	"bytes"
	"strings"
)

// What npm and make say of the scripts that they start, or do not start.

// scriptState follows npm's echoes, which come in pairs: "> app@1.0.0 test", "> jest".
type scriptState struct {
	named      bool // the last echo was the name of a test script
	idle, busy bool // some test script does nothing; some does something
}

// npmScript reads an echo. A runner that was started and then prints nothing has run no test.
func (r *Reader) npmScript(b []byte) bool {
	b, ok := bytes.CutPrefix(b, []byte("> "))
	if !ok {
		return false
	}
	if s := &r.script; s.named {
		idle := doesNothing(string(b))
		*s = scriptState{idle: s.idle || idle, busy: s.busy || !idle}
	}
	if !holds(b, "est") && !holds(b, "mocha") {
		return false
	}
	words := strings.Fields(string(b))
	if name := runnerOf(words); name != "" {
		r.count(name, Counts{})
		return true
	}
	if len(words) > 1 && strings.Contains(words[0], "@") {
		words = words[1:]
	}
	// pnpm adds the directory.
	r.script.named = (words[0] == "test" || strings.HasPrefix(words[0], "test:")) && (len(words) == 1 || words[1][0] == '/')
	return r.script.named
}

// doesNothing reports whether a script at most prints something before it succeeds.
func doesNothing(script string) bool {
	if strings.ContainsAny(script, "`$") {
		return false
	}
	for command := range strings.FieldsFuncSeq(script, func(c rune) bool { return c == ';' || c == '&' || c == '|' }) {
		switch program, _, _ := strings.Cut(strings.TrimSpace(command), " "); program {
		case "exit", "true", ":", "echo", "":
		default:
			return false
		}
	}
	return true
}

// makeIdle reads "make: 'test' is up to date.", as when a directory has the target's name.
func (r *Reader) makeIdle(b []byte) bool {
	b, ok := bytes.CutPrefix(b, []byte("make: "))
	if !ok {
		return false
	}
	target := bytes.TrimPrefix(bytes.TrimSuffix(b, []byte(" is up to date.")), []byte("Nothing to be done for "))
	switch string(bytes.Trim(target, "`'.")) {
	case "test", "tests", "check":
		r.count("make", Counts{})
		return true
	}
	return false
}
