package secret

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/fault"
	"cordon/internal/hostrule"
	"cordon/internal/wire"
)

// defaultUses bounds what a box can add to its log through one grant.
const defaultUses = 100_000

// ErrNotGranted is in the chain of Revoke's error for a name that has no grant.
var ErrNotGranted = errors.New("is not bound to a host in this run")

// Grant lets a box use a value that it never sees.
type Grant struct {
	Binding
	// Placeholder stands for the value in the box. If it is empty, the name's
	// earlier placeholder serves, or else one is made at random.
	Placeholder string
	// Paths, if set, limits the grant to these "METHOD /path" patterns.
	Paths []string
	// Value is called at each use, so that a login can be refreshed. Its error
	// is shown to the box, redacted.
	Value func(context.Context) (string, error)
	// Known are scrubbed and redacted from the start. Any other value is only
	// once it has been used.
	Known []string
}

// Use is a request that a secret was put into, or was first refused to.
type Use struct {
	Name   string
	Target hostrule.Target
	// Count is how many requests the grant has served, this one included.
	Count int
	// Refused is empty, or reads on from the name: "has expired". A grant
	// records each reason once.
	Refused string
}

type grant struct {
	Grant
	paths    []hostrule.Endpoint
	added    time.Time
	used     int
	refusals []string
}

// Vault holds the secrets of one run. It is safe for concurrent use.
type Vault struct {
	record func(Use) error
	now    func() time.Time

	mu      sync.Mutex
	grants  []*grant
	revoked []string

	// known is read without the lock, so that record may call Redact.
	known    atomic.Pointer[knowledge]
	learning sync.Mutex
}

// NewVault returns an empty vault. A value goes into a request only once
// record has returned nil. Of the vault, record may use only Redact.
func NewVault(record func(Use) error) *Vault {
	v := &Vault{record: record, now: time.Now}
	v.known.Store(new(knowledge))
	return v
}

// Bind is Add for a value that does not change, which it checks at once.
func (v *Vault) Bind(b Binding, value string) (placeholder string, err error) {
	if wire.PlaceholderOff {
		return value, nil
	}
	if err := checkHeaderValue(value); err != nil {
		v.Know(value)
		return "", fault.Usage("%s cannot go into a request header: %w", b.Name, err).
			Hint("store it again with `cordon secret set %s`, or give the box the value itself with --expose %[1]s", b.Name)
	}
	return v.Add(Grant{Binding: b, Value: func(context.Context) (string, error) { return value, nil }, Known: []string{value}})
}

// Add makes a grant, and returns its placeholder. Where several grants of a
// name cover a request, the limits of all of them hold.
func (v *Vault) Add(g Grant) (placeholder string, err error) {
	if g.Binding, err = ParseBinding(g.String()); err != nil {
		return "", err
	}
	paths := make([]hostrule.Endpoint, len(g.Paths))
	for i, spec := range g.Paths {
		if paths[i], err = hostrule.ParseEndpoint(spec); err != nil {
			return "", fault.Usage("cannot bind %s to %q: %w", g.Name, spec, err)
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if g.Placeholder, err = v.placeholderFor(g); err != nil {
		return "", fault.Usage("cannot bind %s: %w", g.Name, err)
	}
	for _, value := range g.Known {
		v.learn(value, g.Placeholder)
	}
	v.grants = append(v.grants, &grant{Grant: g, paths: paths, added: v.now()})
	return g.Placeholder, nil
}

func (v *Vault) placeholderFor(g Grant) (string, error) {
	if g.Placeholder == "" {
		if i := slices.IndexFunc(v.grants, func(other *grant) bool { return other.Name == g.Name }); i >= 0 {
			return v.grants[i].Placeholder, nil
		}
		return "cordon_placeholder_" + strings.ToLower(rand.Text()), nil
	}
	if err := checkHeaderValue(g.Placeholder); err != nil {
		return "", fmt.Errorf("its placeholder cannot go into a request header: %w", err)
	}
	if len(g.Placeholder) < minKnown {
		return "", fmt.Errorf("its placeholder is under %d bytes long", minKnown)
	}
	for _, other := range v.grants {
		if other.Placeholder == g.Placeholder && other.Name != g.Name {
			return "", fmt.Errorf("its placeholder is also that of %s", other.Name)
		}
	}
	return g.Placeholder, nil
}

// Revoke ends every grant of a name. Its values are still scrubbed and redacted.
func (v *Vault) Revoke(name string) error {
	if names := v.Names(); !slices.Contains(names, name) {
		hint := "an exposed value cannot be taken back"
		if len(names) > 0 {
			hint = "the run has " + strings.Join(names, ", ") + "; " + hint
		}
		return fault.New("%s %w", name, ErrNotGranted).Hint("%s", hint)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if !slices.Contains(v.revoked, name) {
		v.revoked = append(v.revoked, name)
	}
	return nil
}

// Names lists the secrets that are bound to a host.
func (v *Vault) Names() []string { return v.distinct(func(g *grant) string { return g.Name }) }

// Hosts returns the names, addresses and *.suffixes that have a secret bound.
func (v *Vault) Hosts() []string { return v.distinct(func(g *grant) string { return g.Host }) }

// distinct lists, in order, the values that the grants have for one field.
func (v *Vault) distinct(field func(*grant) string) (values []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, g := range v.grants {
		values = append(values, field(g))
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// Bound reports whether t has a secret bound. That stays so when the grant has
// ended, so that the box is told why and responses are still scrubbed.
func (v *Vault) Bound(t hostrule.Target) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.ContainsFunc(v.grants, func(g *grant) bool { return g.Covers(t) })
}

func (v *Vault) grantsTo(t hostrule.Target) []*grant {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(v.grants), func(g *grant) bool { return !g.Covers(t) })
}

// ended says why g serves no more requests, or is empty.
func (v *Vault) ended(g *grant) string {
	now, limit := v.now(), g.Uses
	if limit == 0 {
		limit = defaultUses
	}
	// The monotonic clock stops while the machine sleeps, and the wall clock
	// can be set back, so either one ends a grant.
	age := max(now.Sub(g.added), now.Round(0).Sub(g.added))
	switch {
	case slices.Contains(v.revoked, g.Name):
		return "has been revoked"
	case g.Expires != 0 && age >= g.Expires:
		return "has expired (expires=" + g.Expires.String() + ")"
	case g.used >= limit:
		return fmt.Sprintf("is used up (uses=%d)", limit)
	}
	return ""
}
