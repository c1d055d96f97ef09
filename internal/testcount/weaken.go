package testcount

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"

	"cordon/internal/text"
)

// MaxSource is the size of the largest file that Weakened reads.
const MaxSource = 4 << 20

// Weakening is one way in which a change makes a file test less.
type Weakening struct {
	Path string
	Test string // empty for the whole file; untrusted text
	Kind string // one of the constants below

	identity [sha256.Size]byte // of a deleted test
	lost     int               // how many of its name have gone
}

// The kinds of Weakening.
const (
	Deleted = "deleted"
	Skipped = "skipped"
	Focused = "focused" // marked so that the other tests do not run
	Emptied = "emptied" // still there, with nothing left to run in its body
	Unread  = "unread"  // larger than MaxSource, so nothing is known
)

// IsTestFile reports whether the slash-separated name may hold tests.
func IsTestFile(name string) bool { return languageOf(name) != "" }

// maxArrived bounds the new tests that a Comparison remembers.
const maxArrived = 100_000

// A Comparison goes through the files of one change. Its zero value has seen none.
type Comparison struct {
	arrived map[[sha256.Size]byte]int
}

// Weakened lists the tests that the change of a file from old to now deletes,
// empties or newly skips. A file that is absent on one side is nil there. A
// test that is renamed and keeps its body is not deleted.
func (c *Comparison) Weakened(name string, old, now []byte) []Weakening {
	key := languageOf(name)
	if key == "" || bytes.Equal(old, now) {
		return nil
	}
	if max(len(old), len(now)) > MaxSource {
		return []Weakening{{Path: name, Kind: Unread}}
	}
	was, is := outline(key, text.UTF8(old)), outline(key, text.UTF8(now))
	var out []Weakening
	// A new file's skips weaken nothing, unless it governs other files.
	governs := len(old) > 0 || path.Base(name) == "conftest.py"
	if governs && is.byName[""].skips > was.byName[""].skips || is.idleMain && !was.idleMain ||
		was.tests > 0 && is.constraint != "" && is.constraint != was.constraint {
		out = append(out, Weakening{Path: name, Kind: Skipped})
	}
	renamed := map[string]int{}
	for _, n := range is.names {
		if t := is.byName[n]; was.byName[n] == nil && t.skips == 0 {
			renamed[t.body]++
		}
	}
	for _, n := range was.names {
		a, b := was.byName[n], cmp.Or(is.byName[n], &entry{})
		switch {
		case n == "":
		case b.count == 0 && a.count == 1 && renamed[a.body] > 0:
			renamed[a.body]--
		case b.count < a.count:
			out = append(out, Weakening{name, n, Deleted, was.identity(key, n), a.count - b.count})
		case b.skips > a.skips:
			out = append(out, Weakening{Path: name, Test: n, Kind: Skipped})
		case b.empty > a.empty:
			out = append(out, Weakening{Path: name, Test: n, Kind: Emptied})
		}
	}
	if c.arrived == nil {
		c.arrived = map[[sha256.Size]byte]int{}
	}
	for _, n := range is.names {
		a, b := cmp.Or(was.byName[n], &entry{}), is.byName[n]
		if b.count > a.count && len(c.arrived) < maxArrived {
			c.arrived[is.identity(key, n)] += b.count - a.count
		}
		if b.focus > a.focus {
			out = append(out, Weakening{Path: name, Test: n, Kind: Focused})
		}
	}
	return out
}

// Moved reports whether a deleted test has come up, no more skipped than it was, in
// another file that c has seen. One that came up stands for only one that went.
func (c *Comparison) Moved(w Weakening) bool {
	if w.Kind != Deleted || c.arrived[w.identity] < w.lost {
		return false
	}
	c.arrived[w.identity] -= w.lost
	return true
}

// identity is a test's name, and all that may keep it from running.
func (s source) identity(language, test string) [sha256.Size]byte {
	e := s.byName[test]
	return sha256.Sum256(fmt.Appendf(nil, "%s %q %d %d %d %q %t", language, test, e.skips, e.empty, s.wideSkips, s.constraint, s.idleMain))
}
