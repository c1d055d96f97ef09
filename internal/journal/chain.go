package journal

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
)

const edited = "it has been changed"

// chain walks a log against a seal whose signature is good.
type chain struct {
	lines  *lines
	seal   statement
	live   bool
	report *Report
	head   Head
}

func (c *chain) check() (*Problem, error) {
	for {
		n := c.head.Records + 1
		line, err := c.lines.next()
		past := n > c.seal.Records
		switch {
		case past && (errors.Is(err, io.EOF) || c.live && errors.Is(err, errTorn)):
			return nil, nil
		case errors.Is(err, io.EOF):
			return &Problem{n, fmt.Sprintf("it is missing: the log ends there, and the seal covers %d records", c.seal.Records)}, nil
		case err != nil && !errors.Is(err, errTorn) && !errors.Is(err, errTooLong):
			return nil, err
		case past && !c.live:
			return &Problem{n, "no seal covers it: it was added afterwards, or its writer was killed"}, nil
		case err != nil:
			return &Problem{n, err.Error()}, nil //nolint:nilerr // A bad line is a verdict.
		}
		if p := c.step(n, line); p != nil {
			return p, nil
		}
	}
}

// step takes in the line at position n.
func (c *chain) step(n int64, line []byte) *Problem {
	l, err := parseLink(line)
	switch {
	case err != nil:
		return &Problem{n, err.Error()}
	case l.seq != n:
		return &Problem{n, fmt.Sprintf("it is missing or out of order: record %d stands in its place", l.seq)}
	case l.prev != c.head.Hash:
		return c.blame(n, line, l)
	}
	if n == 1 {
		if h, err := decodeHeader(line); err != nil {
			return &Problem{n, "it is not a log's first record"}
		} else if h.ID != c.seal.Log {
			return &Problem{n, errOtherLog.Error()}
		}
	}
	c.head = c.head.after(line)
	c.report.addUncontained(l.kind, line)
	switch {
	case n == c.seal.Records && c.head != c.seal.Head:
		return &Problem{n, "it does not match the seal: it has been changed, or the chain up to it was made anew"}
	case n > c.seal.Records:
		c.report.Pending++
	case string(l.kind) == Recover{}.Type():
		e, err := decodeAs[Recover](line)
		if err != nil {
			return &Problem{n, err.Error()}
		}
		c.report.addUnattested(Stretch{max(1, n-e.(Recover).Unattested), n - 1})
	case string(l.kind) == Assertion{}.Type():
		if err := c.report.addAssertion(line); err != nil {
			return &Problem{n, err.Error()}
		}
	case string(l.kind) == Rekey{}.Type():
		e, err := decodeAs[Rekey](line)
		if err != nil {
			return &Problem{n, err.Error()}
		}
		c.report.addEarlier(e.(Rekey))
	}
	return nil
}

// blame decides who broke the link from record n back to the one before.
// Either that one was changed, or the link itself was. In the second case,
// mending the link gives the hash that the next record or the seal expects.
func (c *chain) blame(n int64, line []byte, l link) *Problem {
	if n == 1 || n > c.seal.Records {
		return &Problem{n, edited}
	}
	mended := sha256.Sum256(bytes.Replace(line, []byte(l.prev.String()), []byte(c.head.Hash.String()), 1))
	expected := c.seal.Hash
	if n < c.seal.Records {
		// Without a readable next record nothing speaks for this one.
		next, _ := c.lines.next()
		after, _ := parseLink(next)
		expected = after.prev
	}
	if mended == expected {
		return &Problem{n, edited}
	}
	return &Problem{n - 1, edited}
}

// addUnattested notes a stretch. A crash during recovery gives one that takes
// in earlier ones.
func (r *Report) addUnattested(s Stretch) {
	const maxStretches = 100
	if s.First > s.Last {
		return
	}
	for n := len(r.Stretches); n > 0 && r.Stretches[n-1].Last >= s.First; n-- {
		old := r.Stretches[n-1]
		r.Stretches, r.Unattested = r.Stretches[:n-1], r.Unattested-(old.Last-old.First+1)
		s.First = min(s.First, old.First)
	}
	r.Unattested += s.Last - s.First + 1
	if len(r.Stretches) < maxStretches {
		r.Stretches = append(r.Stretches, s)
	}
}
