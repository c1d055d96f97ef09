package egress

import (
	"errors"
	"fmt"
	"sync"

	"cordon/internal/hostrule"
)

// Refusal is a host and port that the box was kept from.
type Refusal struct {
	Host   string // printable ASCII; empty for refusals past a limit
	Port   int
	Count  int
	Reason string
	Flag   string // would allow it, quoted for a shell; empty if none would
}

var errClosed = errors.New("the gateway is closed")

// ledger passes decisions to the log and bounds the log's growth. The first
// verbatimDecisions are recorded as they come, and so is the first of each
// kind after that. A repeat is only counted. The count is recorded each time
// that it doubles, so a killed supervisor loses at most half, and at the end.
type ledger struct {
	record func(Decision) error

	mu       sync.Mutex
	tallies  map[kind]*tally
	order    []*tally
	targets  map[hostrule.Target]bool // those that passed the allowlist
	refusals int                      // distinct ones
	total    int
	failed   error
	closed   bool
}

// kind is what repeats have in common. It leaves out the address, which
// whoever runs a name's DNS could vary without end.
type kind struct {
	host    string
	port    int
	allowed bool
	reason  string
}

type tally struct {
	kind
	flag              string
	recorded, pending int
}

// reserve reports whether the log has room to name t. An allowed target is
// never folded in with others, so one that finds no room must be refused.
func (l *ledger) reserve(t hostrule.Target) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.targets == nil {
		l.targets = make(map[hostrule.Target]bool)
	}
	if len(l.targets) < maxAllowedTargets {
		l.targets[t] = true
	}
	return l.targets[t]
}

func (l *ledger) add(d Decision, flag string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failed != nil {
		return l.failed
	}
	if l.closed {
		return errClosed
	}
	k := kind{d.Host, d.Port, d.Allowed, d.Reason}
	if !k.allowed && k.host != "" && l.tallies[k] == nil && l.refusals >= maxRefusals {
		k = kind{reason: fmt.Sprintf("other hosts, past the limit of %d distinct refusals", maxRefusals)}
		d.Address, flag = "", ""
	}
	t := l.tallyOf(k, flag)
	l.total++
	t.pending++
	switch {
	case l.total <= verbatimDecisions || t.recorded == 0:
		l.flush(t, d.Address)
	case t.pending >= t.recorded:
		l.flush(t, "")
	}
	return l.failed
}

func (l *ledger) tallyOf(k kind, flag string) *tally {
	if t := l.tallies[k]; t != nil {
		return t
	}
	if l.tallies == nil {
		l.tallies = make(map[kind]*tally)
	}
	t := &tally{kind: k, flag: flag}
	l.tallies[k] = t
	l.order = append(l.order, t)
	if !k.allowed {
		l.refusals++
	}
	return t
}

func (l *ledger) flush(t *tally, address string) {
	d := Decision{Host: t.host, Port: t.port, Allowed: t.allowed, Reason: t.reason, Address: address, Count: t.pending}
	if err := l.record(d); err != nil {
		l.failed = fmt.Errorf("cannot record a network decision: %w", err)
	}
	t.recorded, t.pending = t.recorded+t.pending, 0
}

func (l *ledger) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for _, t := range l.order {
		if t.pending > 0 && l.failed == nil {
			l.flush(t, "")
		}
	}
	return l.failed
}

func (l *ledger) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failed
}

func (l *ledger) refused() []Refusal {
	l.mu.Lock()
	defer l.mu.Unlock()
	var list []Refusal
	for _, t := range l.order {
		if !t.allowed {
			list = append(list, Refusal{Host: t.host, Port: t.port, Count: t.recorded + t.pending, Reason: t.reason, Flag: t.flag})
		}
	}
	return list
}
