package suggest

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/approve"
	"cordon/internal/guard"
	"cordon/internal/hostrule"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/text"
)

// refusal is a wish, with the reason in the log and a way to put it to a policy.
type refusal struct {
	Wish
	reason string
	decide func(*policy.Policy) policy.Verdict
}

// mark makes the status more guarded, and never less.
func (r refusal) mark(status Status, why string) refusal {
	if r.Status != Withheld && r.Status != status && status != Suggested {
		r.Status, r.Why = status, why
	}
	return r
}

// tried withholds a rule that would not work, or would allow more than the wish.
func (r refusal) tried(p *policy.Policy) refusal {
	if r.Status == Withheld {
		return r
	}
	if v := r.decide(p); v.Decision == policy.Deny && v.Match != "" {
		return r.mark(Withheld, fmt.Sprintf("denied by %q (%s)", v.Match, v.Source))
	}
	with, err := p.Over(policy.Layer{Name: "the suggestion", Rules: []policy.Rule{{Action: r.Action, Match: r.Match, Decision: policy.Allow}}})
	if err != nil || strings.Contains(r.Match, "*") || text.Escape(r.Match) != r.Match {
		return r.mark(Withheld, "no rule can spell exactly this")
	}
	if v := r.decide(with); v.Decision != policy.Allow {
		return r.mark(Withheld, fmt.Sprintf("a rule for it would not prevail over %s %s (%s)", v.Decision, cmp.Or(v.Match, "by default"), v.Source))
	}
	return r
}

// authority spells a host and a port. A look-up has no port.
func authority(host string, port int) string {
	if port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

func hostRefusal(e journal.Network, p *policy.Policy) refusal {
	r := refusal{Wish: Wish{policy.Network, authority(e.Host, e.Port), max(e.Count, 1), Suggested, ""}, reason: e.Reason}
	t, err := hostrule.ParseTarget(r.Match, 443)
	if err != nil {
		return r.mark(Withheld, "it is not a host")
	}
	r.decide = func(p *policy.Policy) policy.Verdict { return p.DecideHost(t) }
	addr, literal := t.Host.Addr()
	_, pinned := p.Network.Pinned(t.Host)
	switch {
	case strings.HasPrefix(e.Reason, "resolves to "):
		if !pinned {
			return r.mark(Withheld, "it "+e.Reason+"; if you mean that, pin it with network.resolve")
		}
	case !wantsARule(e.Reason, t):
		// As for a deny, which may have been a flag that p does not have.
		return r.mark(Withheld, e.Reason)
	case r.decide(p).Decision == policy.Allow:
	case addr.IsLoopback() || strings.HasSuffix("."+t.Host.String(), ".localhost"):
		return r.mark(Withheld, "it is the loopback; for a service of the host's, see network.host_port")
	case literal:
		if v := new(hostrule.List).CheckAddr(t, addr, nil); !v.Allowed {
			return r.mark(Warned, "this is "+v.Reason+", which may lead into your own network")
		}
	}
	return r
}

// wantsARule reports whether a refusal was for want of leave to reach t, and not
// of one request to it or by a rule against it.
func wantsARule(reason string, t hostrule.Target) bool {
	var none hostrule.List
	if addr, literal := t.Host.Addr(); literal && reason == none.CheckAddr(t, addr, nil).Reason {
		return true
	}
	return reason == none.Check(t).Reason || wasAsked(reason)
}

// wasAsked reports whether a refusal was the end of a question.
func wasAsked(reason string) bool {
	return slices.ContainsFunc(
		[]approve.Source{approve.Person, approve.Nobody, approve.TimedOut, approve.Withdrawn, approve.Limit},
		func(by approve.Source) bool { return reason == approve.Answer{By: by}.Why() })
}

func execRefusal(e journal.Exec) refusal {
	r := refusal{Wish{policy.Exec, guard.Forms(e.Argv)[0], 1, Suggested, ""}, e.Refused, func(p *policy.Policy) policy.Verdict { return p.DecideExec(e.Argv) }}
	if !wasAsked(e.Refused) {
		return r.mark(Withheld, e.Refused)
	}
	if e.Cut {
		return r.mark(Withheld, "the log has only the start of it")
	}
	return r
}

// secretRefusal takes NAME@HOST:PORT.
func secretRefusal(subject, reason string) refusal {
	name, host, _ := strings.Cut(subject, "@")
	t, err := hostrule.ParseTarget(host, 0)
	r := refusal{Wish{policy.Secret, subject, 1, Suggested, ""}, reason, func(p *policy.Policy) policy.Verdict { return p.DecideSecret(name, t) }}
	if err != nil {
		return r.mark(Withheld, "it names no host")
	}
	return r
}
