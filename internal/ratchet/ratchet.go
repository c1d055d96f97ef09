// Package ratchet holds the permissions that a live box has given up.
package ratchet

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/fault"
	"cordon/internal/hostrule"
	"cordon/internal/journal"
	"cordon/internal/policy"
)

// Source is that of the verdicts which a drop gives.
const Source = "cordon drop"

// maxDrops bounds those in force. There is always room for the whole network.
const maxDrops = 256

// ErrNoDrop is the answer to restoring what is not dropped.
var ErrNoDrop = errors.New("no such drop is in force")

// Drop is one permission that was given up.
type Drop struct {
	ID     string `json:"id"`
	Action string `json:"action"`
	// Match is as in a deny rule, and empty for the whole network.
	Match   string    `json:"match"`
	Dropped time.Time `json:"dropped"`
	// Except lists the hosts that a person has allowed since.
	Except []string `json:"except,omitempty"`
}

type entry struct {
	Drop
	denies *policy.Policy
	except []hostrule.Hosts
}

func (e *entry) whole() bool { return e.Action == string(policy.Network) && e.Match == "" }

// Ratchet is safe for concurrent use. Its zero value has dropped nothing.
type Ratchet struct {
	// Record logs a change. It must be set before the first.
	Record func(journal.Drop) error
	// Above, if set, has drops that hold here too, and that only it lists and restores.
	Above *Ratchet

	mu      sync.Mutex // for changes; the list is replaced whole
	entries atomic.Pointer[[]entry]
}

func (r *Ratchet) load() []entry {
	if list := r.entries.Load(); list != nil {
		return *list
	}
	return nil
}

func (r *Ratchet) inForce() []entry {
	if r.Above == nil {
		return r.load()
	}
	return slices.Concat(r.Above.inForce(), r.load())
}

// Check says what is wrong with a drop, if anything is.
func Check(action policy.Action, match string) error {
	_, err := newEntry(action, match)
	return err
}

func newEntry(action policy.Action, match string) (e entry, err error) {
	switch action {
	case policy.Network:
		if hosts, err := hostrule.AnyPortHosts("drop", cmp.Or(match, "*")); err != nil {
			return e, err
		} else if hosts.Narrow() {
			return e, fault.Usage("cannot drop %q: a host is dropped whole, without methods or a path", match)
		}
	case policy.Secret, policy.Exec, policy.Tool:
		if match == "" {
			return e, fault.Usage("name the %s to drop", map[policy.Action]string{policy.Secret: "secret", policy.Exec: "command", policy.Tool: "tool"}[action])
		}
	default:
		return e, fault.Usage("%q cannot be dropped: use network, secret, exec or tool", action)
	}
	if e.denies, err = policy.Denying(action, cmp.Or(match, "*"), Source); err != nil {
		return e, fault.Usage("cannot drop that: %w", err)
	}
	id := make([]byte, 6)
	_, _ = rand.Read(id) // it never fails
	e.Drop = Drop{ID: hex.EncodeToString(id), Action: string(action), Match: match, Dropped: time.Now().UTC()}
	return e, nil
}

// Drop gives up what match covers. It holds even if it cannot be logged.
func (r *Ratchet) Drop(action policy.Action, match string) error {
	e, err := newEntry(action, match)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	list := slices.Clone(r.load())
	switch i := slices.IndexFunc(list, func(old entry) bool { return old.Action == e.Action && old.Match == match }); {
	case i >= 0 && len(list[i].except) == 0:
		return nil
	case i >= 0:
		list[i] = e
	case len(list) >= maxDrops && !e.whole():
		return fault.New("a box can hold at most %d drops", maxDrops).Hint("use wider patterns")
	default:
		list = append(list, e)
	}
	r.entries.Store(&list)
	return r.Record(journal.Drop{Action: e.Action, Match: match})
}

// Restore takes back a drop, once that is logged. Only a person may cause it.
func (r *Ratchet) Restore(id string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := slices.Clone(r.load())
	i := slices.IndexFunc(list, func(e entry) bool { return e.ID == id })
	if i < 0 {
		return ErrNoDrop
	}
	if err := r.Record(journal.Drop{Action: list[i].Action, Match: list[i].Match, Restored: true}); err != nil {
		return err
	}
	list = slices.Delete(list, i, i+1)
	r.entries.Store(&list)
	return nil
}

// Except takes the hosts of a person's allow rule out of the drops so far. The
// caller logs the rule.
func (r *Ratchet) Except(hosts hostrule.Hosts) {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := slices.Clone(r.load())
	for i := range list {
		if e := &list[i]; e.Action == string(policy.Network) {
			e.except, e.Except = append(slices.Clip(e.except), hosts), slices.Concat(e.Except, hosts.Describe())
		}
	}
	r.entries.Store(&list)
}

// List returns the drops in force, oldest first.
func (r *Ratchet) List() (drops []Drop) {
	for _, e := range r.load() {
		drops = append(drops, e.Drop)
	}
	return drops
}

// Has reports whether anything of a kind is dropped.
func (r *Ratchet) Has(action policy.Action) bool {
	return slices.ContainsFunc(r.inForce(), func(e entry) bool { return e.Action == string(action) })
}

// Host reports whether t is dropped. With port 0, that is on every port.
func (r *Ratchet) Host(t hostrule.Target) bool {
	return slices.ContainsFunc(r.inForce(), func(e entry) bool { return e.holds(t) })
}

// Address is Host for an address that a name has led to, which "*" leaves to
// the name.
func (r *Ratchet) Address(t hostrule.Target) bool {
	return slices.ContainsFunc(r.inForce(), func(e entry) bool { return e.holds(t) && !e.holds(hostrule.Target{Port: t.Port}) })
}

func (e *entry) holds(t hostrule.Target) bool {
	return e.Action == string(policy.Network) && e.denies.DecideHost(t).Match != "" &&
		!slices.ContainsFunc(e.except, func(h hostrule.Hosts) bool {
			_, ok := h.Match(t)
			return t.Host != hostrule.Host{} && (ok || t.Port == 0 && h.Holds(t.Host))
		})
}

// Secret reports whether the use of a secret towards t is dropped.
func (r *Ratchet) Secret(name string, t hostrule.Target) bool {
	return slices.ContainsFunc(r.inForce(), func(e entry) bool { return e.denies.DecideSecret(name, t).Decision == policy.Deny })
}

// Exec returns the verdict of a drop that covers a command.
func (r *Ratchet) Exec(argv []string) (policy.Verdict, bool) {
	return r.denial(policy.Exec, func(p *policy.Policy) policy.Verdict { return p.DecideExec(argv) })
}

// Tool returns the verdict of a drop that covers a call of one of the agent's tools.
func (r *Ratchet) Tool(name, subject string) (policy.Verdict, bool) {
	return r.denial(policy.Tool, func(p *policy.Policy) policy.Verdict { return p.DecideTool(name, subject) })
}

func (r *Ratchet) denial(action policy.Action, decide func(*policy.Policy) policy.Verdict) (policy.Verdict, bool) {
	for _, e := range r.inForce() {
		if e.Action != string(action) {
			continue
		}
		if v := decide(e.denies); v.Decision == policy.Deny {
			return v, true
		}
	}
	return policy.Verdict{}, false
}
