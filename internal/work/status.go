package work

import (
	"strings"
	"time"

	"cordon/internal/journal"
	"cordon/internal/policy"
)

// Words spells a state for a person.
func (s State) Words() string { return strings.ReplaceAll(string(s), "_", " ") }

// Status is what there is to report of a piece of work.
type Status struct {
	ID    string `json:"id"`
	Box   string `json:"box"`
	Goal  string `json:"goal"`
	State State  `json:"state"`
	// Reason says why it is blocked or cancelled, and Waiting that a person has to act.
	Reason  string `json:"reason,omitempty"`
	Waiting bool   `json:"waiting"`
	// Running says that a process drives it. Work in progress without one was interrupted.
	Running bool `json:"running"`
	// Verified says that a strict pass holds for what is pending now. Stale says why
	// an earlier one no longer does.
	Verified bool   `json:"verified"`
	Stale    string `json:"stale,omitempty"`
	// NeverRed says that no check was seen to fail before the work, so that a change
	// that misses the goal might have passed too.
	NeverRed bool `json:"never_red"`
	// Applied says that the very changes that passed have been applied.
	Applied bool `json:"applied"`

	Route       policy.Route       `json:"route"`
	RouteReason string             `json:"route_reason,omitempty"`
	Rounds      int                `json:"rounds"`
	Parts       []journal.WorkPart `json:"parts,omitempty"`
	// Objection is what stood against the last attempt, which these digests are of.
	Objection string `json:"objection,omitempty"`
	Contract  string `json:"contract,omitempty"`
	Base      string `json:"base,omitempty"`
	Changes   string `json:"changes,omitempty"`

	Manifest string    `json:"manifest"`
	Began    time.Time `json:"began"`
}

// Status reports on the work, and checks the digests of a pass. The caller does
// not hold the box's Lock.
func (w *Work) Status() (s Status, err error) {
	s = Status{
		ID: w.ID, Box: string(w.box.Name), Goal: w.Goal, State: w.state, Reason: w.reason, Waiting: w.waits,
		Route: w.route, RouteReason: w.why, Rounds: w.round, Parts: w.plan, Objection: w.feedback,
		Contract: w.Contract, Base: w.judged.Base, Changes: w.judged.Changes, Manifest: manifestPath(w.box, w.ID), Began: w.began.UTC().Truncate(time.Millisecond),
	}
	_, s.Running = driver(w.box)
	if w.state == Verified || w.state == Complete {
		s.NeverRed = w.judged.NeverRed
		s.Stale, err = w.staleness(w.box.Policy)
		s.Verified = err == nil && s.Stale == "" && w.route != policy.RouteDirect
	}
	if s.Stale != "" {
		applies, err := vouched(w.box, journal.Apply{}.Type())
		if n := len(applies); n > 0 && applies[n-1].Time.After(w.began) && applies[n-1].Event.(journal.Apply).Digest == w.judged.Files {
			s.Applied, s.Stale = true, ""
		}
		return s, err
	}
	return s, err
}
