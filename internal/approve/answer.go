package approve

import (
	"errors"
	"slices"

	"cordon/internal/fault"
)

// ErrNoQuestion is the answer to an answer that fits no waiting question.
var ErrNoQuestion = errors.New("no such question is waiting")

// Questions lists those that wait, oldest first.
func (d *Desk) Questions() []Pending {
	d.mu.Lock()
	defer d.mu.Unlock()
	var list []Pending
	for _, t := range d.waiting {
		if t.logged {
			list = append(list, t.Pending)
		}
	}
	return list
}

// Answer gives a person's answer to the question with the whole of that digest.
func (d *Desk) Answer(digest string, allowed bool, scope Scope) error {
	if scope != Once && scope != ForRun && (scope != Always || !allowed) {
		return fault.Usage("a yes holds once, for the run or always, and a no once or for the run").Hint("to refuse for good, write a deny rule")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.waiting, func(t *ticket) bool { return t.logged && t.Digest == digest })
	if i < 0 {
		return ErrNoQuestion
	}
	t := d.waiting[i]
	if t.Action == Effect && allowed && scope != Once {
		return fault.Usage("a yes to an effect holds only once").Hint("if such requests change nothing, name them in approvals.unasked")
	}
	if scope == Always {
		if err := d.config.Store.prepare(); err != nil {
			return err // the question still waits
		}
	}
	if d.settle(t, Answer{Allowed: allowed, Scope: scope, By: Person}); t.err != nil || scope != Always {
		return t.err
	}
	if err := d.config.Store.add(t); err != nil {
		return fault.New("it was allowed this once, but cannot be remembered: %w", err)
	}
	return nil
}
