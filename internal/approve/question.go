// Package approve puts questions to a person, and keeps the answers.
//
// A [Desk] pauses one action until it is answered. It needs no sandbox, only a
// log to write to. It draws nothing: questions are listed and answered from
// elsewhere, so that the box can neither forge a prompt nor answer one.
package approve

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"
)

// Question is an action that needs a person's leave.
type Question struct {
	Action string `json:"action"` // network, secret, exec, apply, tool or effect
	// Subject is all that a yes allows: HOST:PORT, NAME@HOST:PORT, a command
	// line, a path, or a tool's name and subject.
	Subject string `json:"subject"`
	Reason  string `json:"reason"` // why it is asked
	Run     string `json:"run"`    // empty if it may be any run of the live box
}

// Effect is the action of a request or connection that may change something
// outside. A yes to one holds only once.
const Effect = "effect"

// Scope is how long an answer holds.
type Scope string

// The scopes.
const (
	Once   Scope = "once"
	ForRun Scope = "run"
	Always Scope = "always"
)

// Source is where an answer came from.
type Source string

// The sources. Only the first two can say yes.
const (
	Person     Source = "person"
	Remembered Source = "remembered"
	Nobody     Source = "nobody"
	TimedOut   Source = "timeout"
	Withdrawn  Source = "withdrawn"
	Limit      Source = "limit"
)

// Answer settles a question. The zero value is a no.
type Answer struct {
	Allowed bool   `json:"allowed"`
	Scope   Scope  `json:"scope"`
	By      Source `json:"by"`
}

// Why puts an answer in words, for the box and for the log.
func (a Answer) Why() string {
	switch {
	case a.Allowed:
		return "approved by the user"
	case a.By == Nobody:
		return "it needs approval, and there was nobody to ask"
	case a.By == TimedOut:
		return "it needs approval, and nobody answered in time"
	case a.By == Withdrawn:
		return "it needs approval, and ended before an answer came"
	case a.By == Limit:
		return "it needs approval, and is past the limits on questions"
	}
	return "the user said no"
}

// Pending is a question as it is put to a person, with secrets redacted.
type Pending struct {
	ID     string `json:"id"`
	Digest string `json:"digest"`
	Nonce  string `json:"nonce"`
	Question
	Asked   time.Time `json:"asked"`
	Expires time.Time `json:"expires"`
	// Waiting is how many like actions wait for the answer.
	Waiting int `json:"waiting"`
}

const idLength = 12

func newPending(q Question, timeout time.Duration) Pending {
	now := time.Now().UTC()
	p := Pending{Nonce: rand.Text(), Question: q, Asked: now, Expires: now.Add(timeout)}
	p.Digest = p.sum()
	p.ID = p.Digest[:idLength]
	return p
}

// Intact reports whether the id and the digest are those of the words shown.
func (p Pending) Intact() bool {
	sum := p.sum()
	return p.Digest == sum && p.ID == sum[:idLength]
}

func (p Pending) sum() string { return digest(p.Nonce, p.Action, p.Subject, p.Reason) }

// digest is the SHA-256 of its parts, each as a netstring.
func digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(h, "%d:%s,", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil))
}
