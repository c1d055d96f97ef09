package box

import (
	"context"
	"fmt"
	"net/http"

	"cordon/internal/approve"
	"cordon/internal/fault"
	"cordon/internal/hostrule"
	"cordon/internal/policy"
	"cordon/internal/secret"
)

// referee implements egress.Referee.
type referee struct{ *gateway }

func (r referee) Dropped(t hostrule.Target) bool     { return r.ratchet.Host(t) }
func (r referee) DroppedAddr(t hostrule.Target) bool { return r.ratchet.Address(t) }
func (r referee) AsksName(h hostrule.Host) bool      { return r.Policy.MayAsk(h) }

func (r referee) Asks(t hostrule.Target, listed bool) bool {
	switch v := r.Policy.DecideHost(t); {
	case v.Decision != policy.Ask:
		return false
	case v.Match == "":
		return !listed
	}
	// A person who names a host to `cordon allow` has answered for the run.
	granted := r.granted.Load()
	return granted == nil || !granted.Named(t)
}

func (r referee) Ask(ctx context.Context, t hostrule.Target) (allowed bool, why string) {
	return r.ask(ctx, policy.Network, t.String(), r.Policy.DecideHost(t))
}

// ask puts a question that any run of the live box may have caused.
func (g *gateway) ask(ctx context.Context, action policy.Action, subject string, v policy.Verdict) (allowed bool, why string) {
	return g.put(ctx, approve.Question{Action: string(action), Subject: subject, Reason: Because(v)})
}

func (g *gateway) put(ctx context.Context, q approve.Question) (allowed bool, why string) {
	answer, err := g.desk.Ask(ctx, q)
	if err != nil {
		if ctx.Err() == nil {
			g.askFailed.Do(func() { g.printError(err) })
		}
		return false, "it needs approval, and the question could not be put"
	}
	return answer.Allowed, answer.Why()
}

func (g *gateway) printError(err error) {
	line := err.Error()
	if hint := fault.HintOf(err); hint != "" {
		line += "; " + hint
	}
	g.Notify(line)
}

// Because says which rule made a verdict.
func Because(v policy.Verdict) string {
	if v.Match == "" {
		return fmt.Sprintf("no rule names it (%s)", v.Source)
	}
	return fmt.Sprintf("the rule %s %q (%s)", v.Decision, v.Match, v.Source)
}

// release says yes to the waiting connections that need no leave any more.
func (r referee) release() {
	for _, q := range r.Questions() {
		t, err := hostrule.ParseTarget(q.Subject, 0)
		if err == nil && q.Action == string(policy.Network) && !r.Asks(t, r.rules.Load().Check(t).Allowed) {
			_ = r.desk.Answer(q.Digest, true, approve.Once) // it may have ended meanwhile
		}
	}
}

// ruledSecrets is the vault behind the rules for secrets.
type ruledSecrets struct {
	*secret.Vault
	g *gateway
}

func (s ruledSecrets) Inject(t hostrule.Target, req *http.Request) error {
	if !s.g.Policy.Restricts(policy.Secret) && !s.g.ratchet.Has(policy.Secret) {
		return s.Vault.Inject(t, req)
	}
	names, err := s.Claimed(t, req)
	if err == nil {
		err = s.barred(names, t)
	}
	if err != nil {
		return err
	}
	for _, name := range names {
		if v := s.g.Policy.DecideSecret(name, t); v.Decision == policy.Ask {
			if allowed, why := s.g.ask(req.Context(), policy.Secret, name+"@"+t.String(), v); !allowed {
				return fmt.Errorf("the secret %s was not sent: %s", name, why)
			}
		}
	}
	if err := s.barred(names, t); err != nil { // it may have been dropped meanwhile
		return err
	}
	return s.Vault.Inject(t, req)
}

// barred refuses the secrets that no answer could allow.
func (s ruledSecrets) barred(names []string, t hostrule.Target) error {
	for _, name := range names {
		if v := s.g.Policy.DecideSecret(name, t); v.Decision == policy.Deny {
			return fmt.Errorf("the secret %s is denied by the rule %s", name, v.Match)
		}
		if s.g.ratchet.Secret(name, t) {
			return fmt.Errorf("the box has given up the secret %s with `cordon drop`", name)
		}
	}
	return nil
}

// refuseRuledExposure refuses to hand a box the value of a secret whose every
// use is to be asked about or denied.
func (a *access) refuseRuledExposure() error {
	for _, e := range a.Policy.Exposed {
		if v := a.Policy.DecideSecret(e.Name, hostrule.Target{}); v.Decision != policy.Allow {
			return fault.Usage("%s cannot be exposed: %s could not be enforced on a value that the box holds", e.Name, Because(v)).
				Hint("bind it to a host instead: --secret %s@HOST", e.Name)
		}
	}
	return nil
}
