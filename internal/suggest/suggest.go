// Package suggest proposes configuration: a first file that fits a project,
// and rules that would lift a box's refusals.
package suggest

import (
	"iter"
	"strings"

	"cordon/internal/approve"
	"cordon/internal/journal"
	"cordon/internal/policy"
)

// maxWishes bounds a list, and the questions that are kept in mind for it.
const maxWishes = 200

// Status says what is made of a wish.
type Status string

// The statuses, from the least guarded.
const (
	Suggested Status = "suggested"
	Warned    Status = "warned"   // its rule is written as a comment
	Withheld  Status = "withheld" // it gets no rule
)

// Wish is something that a box tried and was refused. Match is the box's text.
type Wish struct {
	Action policy.Action `json:"action"`
	Match  string        `json:"match"`
	Count  int           `json:"count"`
	Status Status        `json:"status"`
	Why    string        `json:"why,omitempty"`
}

// List is a box's wishes, in the order of their first refusal.
type List struct {
	Wishes []Wish `json:"wishes"`
	// Omitted counts the refusals past the first 200 wishes.
	Omitted int `json:"omitted"`
}

// FromLog lists what a log says was refused and p still does not allow.
func FromLog(records iter.Seq2[journal.Record, error], p *policy.Policy) (List, error) {
	c := collector{policy: p, list: List{Wishes: []Wish{}}, asked: map[string]string{}}
	for r, err := range records {
		if err != nil {
			return c.list, err
		}
		c.take(r.Event)
	}
	return c.list, nil
}

type collector struct {
	policy *policy.Policy
	list   List
	asked  map[string]string // the subjects of open questions about secrets, by digest
}

func (c *collector) take(e journal.Event) {
	switch e := e.(type) {
	case journal.Network:
		// A question about a secret has records of its own, which say more.
		if !e.Allowed && e.Host != "" && !strings.Contains(e.Reason, " was not sent: ") {
			c.add(hostRefusal(e, c.policy))
		}
	case journal.Exec:
		if e.Refused != "" && len(e.Argv) > 0 {
			c.add(execRefusal(e))
		}
	case journal.Secret:
		if e.Refused != "" {
			r := secretRefusal(e.Name+"@"+authority(e.Host, e.Port), "")
			c.add(r.mark(Withheld, "the secret "+e.Refused+", which is a matter of its binding"))
		}
	case journal.Question:
		if e.Action == string(policy.Secret) {
			if len(c.asked) == maxWishes { // those of runs that died
				clear(c.asked)
			}
			c.asked[e.Digest] = e.Subject
		}
	case journal.Answer:
		if subject, ok := c.asked[e.Digest]; ok && !e.Allowed {
			c.add(secretRefusal(subject, approve.Answer{By: approve.Source(e.By)}.Why()))
		}
		delete(c.asked, e.Digest)
	}
}

// add keeps the most guarded status, so that trying again gains a box nothing.
func (c *collector) add(r refusal) {
	if r.Status == Suggested && r.decide(c.policy).Decision == policy.Allow {
		return
	}
	if strings.Contains(r.reason, approve.Answer{By: approve.Person}.Why()) {
		r = r.mark(Warned, "a person said no to this")
	}
	for i := range c.list.Wishes {
		if w := &c.list.Wishes[i]; w.Action == r.Action && w.Match == r.Match {
			*w = refusal{Wish: *w}.mark(r.Status, r.Why).Wish
			w.Count += r.Count
			return
		}
	}
	if len(c.list.Wishes) == maxWishes {
		c.list.Omitted += r.Count
		return
	}
	c.list.Wishes = append(c.list.Wishes, r.tried(c.policy).Wish)
}
