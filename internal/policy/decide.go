package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"cordon/internal/guard"
	"cordon/internal/hostrule"
	"cordon/internal/wire"
)

// BuiltIn is the source of what no layer has set.
const BuiltIn = "built-in"

// Verdict is a decision, with the rule that made it. Match is empty if no rule
// matched. Source is BuiltIn, FILE:LINE or a flag.
type Verdict struct {
	Decision      Decision
	Match, Source string
}

// rank is how specific a match is. It is compared from the left.
type rank [3]int

// textRank counts a pattern's literal characters, and then its wildcards against it.
func textRank(pattern, wildcards string) rank {
	var r rank
	for _, c := range pattern {
		if strings.ContainsRune(wildcards, c) {
			r[1]--
		} else {
			r[0]++
		}
	}
	return r
}

type matcher func(*row) (rank, bool)

// table is a set of rules. Their order has no effect.
type table []row

// decide returns the verdict of the rule that wins, or else otherwise.
func (t table) decide(action Action, match matcher, otherwise Verdict) Verdict {
	var best *row
	var bestRank rank
	for i := range t {
		r := &t[i]
		if r.Action != action {
			continue
		}
		if at, ok := match(r); ok && (best == nil || r.against(at, best, bestRank) > 0) {
			best, bestRank = r, at
		}
	}
	if best == nil {
		return otherwise
	}
	return Verdict{best.Decision, best.Match, best.source}
}

// against is positive if r beats other. The last terms only choose which of two
// equal rules is quoted.
func (r *row) against(at rank, other *row, otherAt rank) int {
	strictness := cmp.Compare(r.Decision.strictness(), other.Decision.strictness())
	if strictness != 0 && (r.Decision == Deny || other.Decision == Deny) {
		return strictness
	}
	return cmp.Or(slices.Compare(at[:], otherAt[:]), strictness, cmp.Compare(other.Match, r.Match), cmp.Compare(other.source, r.source))
}

// in confines a matcher to the rules of some scopes.
func (m matcher) in(scopes ...scope) matcher {
	return func(r *row) (rank, bool) {
		if !slices.Contains(scopes, r.scope) {
			return rank{}, false
		}
		return m(r)
	}
}

// stricter returns v, unless other is stricter.
func (v Verdict) stricter(other Verdict) Verdict {
	if other.Decision.strictness() > v.Decision.strictness() {
		return other
	}
	return v
}

func (p *Policy) decide(action Action, match matcher) Verdict {
	allowed := Verdict{Decision: Allow, Source: BuiltIn}
	return p.rules.decide(action, match.in(shared), allowed).stricter(p.rules.decide(action, match.in(ofMachine), allowed))
}

// DecideExec judges a command line.
func (p *Policy) DecideExec(argv []string) Verdict {
	forms, rehearsal := guard.Forms(argv), guard.Rehearsal(argv)
	return p.decide(Exec, func(r *row) (rank, bool) {
		if wire.ExecRulesOff || rehearsal && r.source == BuiltIn || !slices.ContainsFunc(forms, func(form string) bool { return glob(r.text, form) }) {
			return rank{}, false
		}
		return textRank(r.text, "*"), true
	})
}

// DecideHost judges a connection. What it allows must still pass Rules, which
// judges addresses and single requests.
func (p *Policy) DecideHost(t hostrule.Target) Verdict {
	v := p.rules.decideHost(t, Verdict{Decision: cmp.Or(p.Unlisted, Deny), Source: cmp.Or(p.unlistedBy, BuiltIn)}, shared)
	// A yes opens the whole host, so an untrusted project may ask only about one
	// that is wholly open. "*" does not open a private address.
	if _, isAddr := t.Host.Addr(); v.Decision == Allow && p.rules.opens(t, shared) && (!isAddr || p.Network.Named(t) && !p.Network.Narrowed(t)) {
		v = p.rules.decideHost(t, v, shared, provisional)
	}
	unnamed := Verdict{Decision: Allow}
	if p.ceiling != nil {
		unnamed = Verdict{Decision: Deny, Source: p.ceilingBy}
	}
	return v.stricter(p.rules.decideHost(t, unnamed, ofMachine))
}

func (t table) decideHost(target hostrule.Target, otherwise Verdict, scopes ...scope) Verdict {
	// A rule for some requests must not lift a question about a host that
	// another rule opens to them all.
	open := t.opens(target, scopes[0])
	return t.decide(Network, matcher(func(r *row) (rank, bool) {
		at, ok := r.matchHost(target)
		return rank{at}, ok && (!r.hosts.Narrow() || r.Decision == Allow && !open)
	}).in(scopes...), otherwise)
}

// opens reports whether a rule allows every request to target.
func (t table) opens(target hostrule.Target, s scope) bool {
	for i := range t {
		if r := &t[i]; r.Action == Network && r.Decision == Allow && r.scope == s && !r.hosts.Narrow() {
			if _, ok := r.hosts.Match(target); ok {
				return true
			}
		}
	}
	return false
}

func (r *row) matchHost(t hostrule.Target) (int, bool) {
	if r.Decision == Deny {
		return r.hosts.Touches(t)
	}
	return r.hosts.Match(t)
}

// DecideSecret judges the use of a secret that is bound to t.
func (p *Policy) DecideSecret(name string, t hostrule.Target) Verdict {
	return p.decide(Secret, func(r *row) (rank, bool) {
		at := textRank(r.text, "*")
		var ok bool
		at[2], ok = r.matchHost(t)
		return at, ok && glob(r.text, name)
	})
}

// DecideApply judges a change to a path, which starts from the top of the
// project. That of a directory ends in a slash.
func (p *Policy) DecideApply(name string) Verdict {
	clean, isDir := strings.TrimPrefix(path.Clean("/"+name), "/"), strings.HasSuffix(name, "/")
	return p.decide(Apply, func(r *row) (rank, bool) {
		return textRank(strings.Trim(r.text, "/"), "*?"), r.paths.Covers(clean, isDir)
	})
}

// RulesOf lists the rules about an action, in no particular order.
func (p *Policy) RulesOf(action Action) (rules []Verdict) {
	for _, r := range p.rules {
		if r.Action == action {
			rules = append(rules, Verdict{r.Decision, r.text, r.source})
		}
	}
	return rules
}

// WatchedPrograms lists the programs that an ask or deny rule could match. With
// all, that is any program.
func (p *Policy) WatchedPrograms() (names []string, all bool) {
	for _, r := range p.rules {
		if r.Action != Exec || r.Decision == Allow {
			continue
		}
		name, _, _ := strings.Cut(r.text, " ")
		if strings.Contains(name, "*") {
			return nil, true
		}
		names = append(names, name)
	}
	return sorted(names), false
}

// Restricts reports whether a rule other than a built-in one asks about or
// denies an action. A backend that cannot enforce such a rule must refuse.
func (p *Policy) Restricts(action Action) bool {
	return slices.ContainsFunc(p.rules, func(r row) bool { return r.Action == action && r.Decision != Allow && r.source != BuiltIn })
}

// glob matches all of s. In the pattern, * stands for any text.
func glob(pattern, s string) bool {
	first, rest, wild := strings.Cut(pattern, "*")
	s, ok := strings.CutPrefix(s, first)
	if !ok || !wild {
		return ok && s == ""
	}
	for {
		part, more, wild := strings.Cut(rest, "*")
		if !wild {
			return strings.HasSuffix(s, part)
		}
		if _, s, ok = strings.Cut(s, part); !ok {
			return false
		}
		rest = more
	}
}

// Binds reports whether secrets.bind lets a secret go to t.
func (p *Policy) Binds(name string, t hostrule.Target) bool {
	return slices.ContainsFunc(p.Secrets, func(b Binding) bool {
		hosts, _ := hostrule.AnyPortHosts("bind", b.Place())
		_, ok := hosts.Match(t)
		return ok && b.Name == name
	})
}
