package work

import (
	"slices"
	"time"

	"cordon/internal/journal"
	"cordon/internal/policy"
)

// State is where a piece of work stands.
type State string

// The states.
const (
	Open       State = "open"
	InProgress State = "in_progress"
	Blocked    State = "blocked"
	Verified   State = "verified"
	Complete   State = "complete"
	Cancelled  State = "cancelled"
)

// Ended reports whether nothing more can become of work in this state.
func (s State) Ended() bool { return s == Complete || s == Cancelled }

// The steps of journal.Work.
const (
	stepOpen    = "open"
	stepGoal    = "goal" // logged when an agent starts, since only a live box can redact it
	stepResume  = "resume"
	stepRound   = "round"
	stepRoute   = "route"
	stepPlan    = "plan"
	stepParts   = "parts" // those named have kept to their scopes, and are to be merged
	stepMerged  = "merged"
	stepBuilt   = "built" // the round's agents have all ended well
	stepAttempt = "attempt"
	stepReview  = "review"
	stepAdvice  = "advice"
	stepState   = "state"
)

// The verdicts of an attempt or a review, and of a block that a person must lift.
const (
	passed  = "pass"
	failed  = "fail"
	waiting = "waiting"
)

// history is what the records of one piece of work add up to.
type history struct {
	state    State
	reason   string
	waits    bool // it is blocked until a person has acted
	route    policy.Route
	why      string // the reason for the route
	round    int
	built    bool
	plan     []journal.WorkPart
	unmerged []journal.WorkPart

	held       string // the digest of the files that the box held before the work, if any
	goalLogged bool

	feedback string                  // why the last attempt failed
	judged   journal.Work            // the last attempt
	tried    []string                // the digests of all attempts
	reviews  map[string]journal.Work // by the digests of base and changes

	// These count towards the limits, and start anew when a person lifts a block.
	rounds, stalled int
	spent           time.Duration

	began, last time.Time
}

func (h *history) add(at time.Time, e journal.Work) {
	if e.Step != stepOpen && e.Step != stepResume {
		h.spent += max(at.Sub(h.last), 0)
	}
	switch h.last = at; e.Step {
	case stepOpen:
		h.state, h.route, h.began, h.reviews = Open, policy.Route(e.Route), at, map[string]journal.Work{}
		h.held = e.Files
	case stepGoal:
		h.goalLogged = true
	case stepResume:
		if h.state == Blocked {
			h.rounds, h.stalled, h.spent = 0, 0, 0
		}
		h.state, h.reason, h.waits = InProgress, "", false
	case stepRound:
		h.state, h.round, h.built = InProgress, e.Round, false
		h.rounds++
	case stepRoute:
		if route := policy.Route(e.Route); route.AtLeast(h.route) {
			h.route, h.why = route, e.Text
		}
	case stepPlan:
		h.plan = e.Parts
	case stepParts, stepMerged:
		h.unmerged = e.Parts
	case stepBuilt:
		h.built = true
	case stepAttempt:
		h.addAttempt(e)
	case stepReview:
		h.reviews[e.Base+e.Changes] = e
	case stepState:
		h.state, h.reason, h.waits = State(e.State), e.Text, e.Verdict == waiting
	}
}

func (h *history) addAttempt(e journal.Work) {
	switch {
	case e.Changes != "" && !slices.Contains(h.tried, e.Changes):
		h.tried, h.stalled = append(h.tried, e.Changes), 0
	case e.Round != h.judged.Round: // to judge a round again is not another round
		h.stalled++
	}
	h.judged, h.feedback = e, e.Text
}
