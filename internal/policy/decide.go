package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"cordon/internal/guard"
	"cordon/internal/hostrule"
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

func (p *Policy) decide(action Action, match matcher) Verdict {
	return p.rules.decide(action, match, Verdict{Decision: Allow, Source: BuiltIn})
}

// DecideExec judges a command line.
func (p *Policy) DecideExec(argv []string) Verdict {
	forms, rehearsal := guard.Forms(argv), guard.Rehearsal(argv)
	return p.decide(Exec, func(r *row) (rank, bool) {
		if rehearsal && r.source == BuiltIn || !slices.ContainsFunc(forms, func(form string) bool { return glob(r.text, form) }) {
			return rank{}, false
		}
		return textRank(r.text, "*"), true
	})
}

// DecideHost judges a connection. What it allows must still pass Rules, which
// judges addresses and single requests.
func (p *Policy) DecideHost(t hostrule.Target) Verdict {
	return p.rules.decideHost(t, Verdict{Decision: cmp.Or(p.Unlisted, Deny), Source: cmp.Or(p.unlistedBy, BuiltIn)})
}

func (t table) decideHost(target hostrule.Target, otherwise Verdict) Verdict {
	// A rule for some requests must not lift a question about a host that
	// another rule opens to them all.
	whole := slices.ContainsFunc(t, func(r row) bool {
		_, ok := r.hosts.Match(target)
		return ok && r.Action == Network && r.Decision == Allow && !r.hosts.Narrow()
	})
	return t.decide(Network, func(r *row) (rank, bool) {
		at, ok := r.matchHost(target)
		return rank{at}, ok && (!r.hosts.Narrow() || r.Decision == Allow && !whole)
	}, otherwise)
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
