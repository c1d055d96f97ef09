package egress

import (
	"slices"
	"sync"

	"cordon/internal/hostrule"
)

// unreached counts the failures to connect to allowed targets, of which the
// ledger admits a bounded number. Each keeps its latest cause.
type unreached struct {
	mu   sync.Mutex
	list []Refusal
	at   map[hostrule.Target]int
}

// missed notes err, if there is one, as the reason why t was not reached, and returns it.
func (g *Gateway) missed(t hostrule.Target, err error) error {
	if err == nil || g.ctx.Err() != nil {
		return err
	}
	u := &g.unreached
	u.mu.Lock()
	defer u.mu.Unlock()
	i, seen := u.at[t]
	if !seen {
		if u.at == nil {
			u.at = map[hostrule.Target]int{}
		}
		i = len(u.list)
		u.at[t], u.list = i, append(u.list, Refusal{Host: t.Host.String(), Port: int(t.Port)})
	}
	u.list[i].Count++
	u.list[i].Reason = causeOf(err)
	return err
}

// Unreached returns the allowed targets that did not resolve or answer, or whose
// proxy did not, in the order of their first failure.
func (g *Gateway) Unreached() []Refusal {
	g.unreached.mu.Lock()
	defer g.unreached.mu.Unlock()
	return slices.Clone(g.unreached.list)
}
