package box

import (
	"context"
	"net"
	"strconv"
	"strings"

	"cordon/internal/approve"
	"cordon/internal/egress"
	"cordon/internal/hostrule"
	"cordon/internal/policy"
)

// gatesEffects reports whether each effect outside the box needs a person's yes.
func (a *access) gatesEffects() bool { return policy.On(a.Policy.Config.Approvals.Effects) }

// gatedHosts returns those whose TLS the gate has to open.
func (a *access) gatedHosts() []string {
	if !a.gatesEffects() {
		return nil
	}
	return a.Policy.Network.NamedHosts()
}

// gate returns nil if there is none. What a harness's key is good for, which is
// to talk to its model, passes unasked.
func (g *gateway) gate() (*egress.Gate, error) {
	if !g.gatesEffects() {
		return nil, nil
	}
	specs := append(policy.Spell(g.Policy.Config.Approvals.Unasked), "POST registry.npmjs.org/-/npm/v1/security/**")
	if g.setup != nil {
		for _, grant := range g.setup.Grants {
			port := "*"
			if grant.Port != 0 {
				port = strconv.Itoa(grant.Port)
			}
			for _, endpoint := range grant.Paths {
				methods, path, _ := strings.Cut(endpoint, " ")
				specs = append(specs, methods+" "+net.JoinHostPort(grant.Host, port)+path)
			}
		}
	}
	gate := &egress.Gate{Unasked: new(hostrule.List), Spool: g.data, Ask: func(ctx context.Context, subject, reason string) (bool, string) {
		return g.put(ctx, approve.Question{Action: approve.Effect, Subject: subject, Reason: reason})
	}}
	for _, spec := range specs {
		if err := gate.Unasked.Allow(spec); err != nil {
			return nil, err
		}
	}
	return gate, nil
}
