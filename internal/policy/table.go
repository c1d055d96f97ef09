package policy

import (
	"slices"

	"cordon/internal/fault"
	"cordon/internal/guard"
)

// buildRules makes the rule table, and the gateway's list from its network rows.
func (p *Policy) buildRules() error {
	builtIn := guard.Defaults()
	if On(p.Config.Approvals.Effects) {
		builtIn = append(builtIn, guard.Effects()...)
	}
	p.rules = make(table, len(builtIn))
	for i, match := range builtIn {
		p.rules[i] = row{Rule: Rule{Exec, match, Ask}, source: BuiltIn, text: match}
	}
	for _, e := range p.entries {
		rule, ok := e.rule()
		if !ok || e.state != InForce && e.state != Ceiling && !e.partly {
			continue
		}
		r, err := rule.compile(e.source)
		switch {
		case e.state == HeldBack:
			r.scope = provisional
		case e.role == Machine && r.Decision != Deny:
			r.scope = ofMachine
		case err != nil || r.Action != Network:
		case r.Decision == Allow:
			err = p.Network.Allow(r.text)
		case r.Decision == Deny:
			err = p.Network.Deny(r.text)
		}
		if err != nil {
			return fault.Usage("%s: %w", e.source, err)
		}
		// A built-in rule is a default, which a rule with the same match replaces.
		if i := slices.Index(builtIn, r.text); r.Action == Exec && r.scope == shared && i >= 0 && p.rules[i].source == BuiltIn {
			p.rules[i] = r
		} else {
			p.rules = append(p.rules, r)
		}
	}
	p.Network.Cap(p.ceiling, p.ceilingBy)
	for _, pin := range p.Config.Network.Resolve {
		if err := p.Network.Pin(string(pin)); err != nil {
			return err
		}
	}
	return nil
}
