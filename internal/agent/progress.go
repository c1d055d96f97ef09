package agent

import (
	"crypto/sha256"
	"fmt"
)

// A turn is stale if every call in it has been made before, for this prompt,
// with the same arguments and the same result.
const (
	staleBeforeWarning = 2
	staleBeforeStop    = 4
)

// progress notices a model that goes round in circles.
type progress struct {
	seen  map[[sha256.Size]byte]bool
	fresh bool // this turn
	stale int  // turns in a row
}

// note takes in one thing that happened in this turn.
func (p *progress) note(parts ...string) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	if p.seen == nil {
		p.seen = map[[sha256.Size]byte]bool{}
	}
	p.fresh, p.seen[sum] = p.fresh || !p.seen[sum], true
}

// endTurn returns how many turns in a row have been stale.
func (p *progress) endTurn() int {
	if p.stale++; p.fresh {
		p.stale = 0
	}
	p.fresh = false
	return p.stale
}
