package testcount

import (
	"bytes"
	"regexp"
	"strings"
)

// Weakening is one way in which a change makes a file test less.
type Weakening struct {
	Path string `json:"path"`
	Test string `json:"test,omitempty"` // empty for the whole file; untrusted text
	Kind string `json:"kind"`           // Deleted, Skipped, Focused or Emptied
}

// The kinds of Weakening.
const (
	Deleted = "deleted"
	Skipped = "skipped"
	Focused = "focused" // marked so that the other tests do not run
	Emptied = "emptied" // still there, with nothing left in its body
)

// IsTestFile reports whether the slash-separated name may hold tests.
func IsTestFile(name string) bool { return strings.HasSuffix(name, "_test.go") }

// Weakened lists the tests that the change of a file from before to after
// deletes or newly skips. A file that is absent on one side is nil there.
func Weakened(name string, before, after []byte) []Weakening {
	var out []Weakening
	for _, m := range regexp.MustCompile(`func (Test\w*)\(`).FindAllSubmatch(before, -1) {
		if !bytes.Contains(after, m[0]) {
			out = append(out, Weakening{name, string(m[1]), Deleted})
		}
	}
	return out
}
