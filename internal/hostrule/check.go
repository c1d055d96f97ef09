package hostrule

import (
	"net/netip"
	"slices"

	"cordon/internal/text"
	"cordon/internal/wire"
)

// Verdict is a decision with its reason.
type Verdict struct {
	Allowed bool
	// Reason reads on from the host: "example.com:443: not on the allowlist".
	// It never holds an address that a name resolved to.
	Reason string
	// Flag would lift a refusal, and is quoted for a shell. It is empty when
	// no flag would.
	Flag string
}

// Check judges the host that a box asked for. An allowed target still needs
// CheckAddr for each address that is to be dialled.
func (l *List) Check(t Target) Verdict {
	if v, denied := l.denied(t); denied {
		return v
	}
	if v, capped := l.capped(t, nil); capped {
		return v
	}
	if r, ok := l.allowsWhole(t); ok {
		return Verdict{Allowed: true, Reason: "allowed by " + r.String()}
	}
	if wire.AllowlistOff || slices.ContainsFunc(l.allow, func(r rule) bool { return r.matches(t) }) {
		return Verdict{Allowed: true, Reason: "allowed for some requests"}
	}
	return Verdict{Reason: "not on the allowlist", Flag: AllowFlag(t)}
}

// allowsWhole returns a rule that allows everything to t.
func (l *List) allowsWhole(t Target) (rule, bool) {
	for _, r := range l.allow {
		if !r.narrow() && r.matches(t) {
			return r, true
		}
	}
	return rule{}, false
}

// CheckName judges a name whose port is not known yet. It is allowed if it is
// on any port.
func (l *List) CheckName(h Host) Verdict {
	if v, denied := l.denied(Target{h, anyPort}); denied {
		return v
	}
	v := Verdict{Reason: "not on the allowlist", Flag: "--allow " + text.Shell(h.String())}
	rules := l.allow
	if l.ceiling != nil {
		if !l.ceiling.CheckName(h).Allowed {
			return l.pastCeiling()
		}
		rules = slices.Concat(l.ceiling.allow, rules) // whose ports may be the only ones left
	}
	for _, r := range rules {
		if r.holds(h) {
			if v = l.Check(Target{h, r.port}); v.Allowed {
				break
			}
		}
	}
	return v
}

// Named reports whether a rule other than "*" allows t.
func (l *List) Named(t Target) bool {
	return slices.ContainsFunc(l.allow, func(r rule) bool { return !r.all && r.matches(t) })
}

// CheckAddr judges an address that t's host stands for, after Check has
// allowed t. own lists the addresses of this machine, in normal form.
func (l *List) CheckAddr(t Target, addr netip.Addr, own []netip.Addr) Verdict {
	// A zone or a mapping would keep the address from matching any range.
	addr = addr.Unmap().WithZone("")
	at := Target{Host{addr: addr}, t.Port}
	if v, denied := l.denied(at); denied {
		return v
	}
	if pin, ok := l.pins[t.Host]; ok && pin == addr {
		return Verdict{Allowed: true, Reason: "pinned"}
	}
	kind := guarded(addr, own)
	if kind == "" {
		return Verdict{Allowed: true, Reason: "a public address"}
	}
	if l.ceiling != nil && !l.ceiling.CheckAddr(t, addr, own).Allowed {
		return Verdict{Reason: kind + ", which is " + l.pastCeiling().Reason}
	}
	for _, r := range l.allow {
		// A narrow rule for an address says nothing of the names that lead to it.
		if r.block.IsValid() && r.matches(at) && (!r.narrow() || t == at) {
			return Verdict{Allowed: true, Reason: "allowed by " + r.String()}
		}
	}
	if t.Host.addr.IsValid() {
		return Verdict{Reason: kind, Flag: AllowFlag(at)}
	}
	return Verdict{Reason: "resolves to " + kind, Flag: "--resolve " + text.Shell(t.Host.name+"="+addr.String())}
}

func (l *List) denied(t Target) (Verdict, bool) {
	inner, embeds := embedded(t.Host.addr)
	for _, r := range l.deny {
		if !r.narrow() && (r.matches(t) || embeds && r.matches(Target{Host{addr: inner}, t.Port})) {
			return Verdict{Reason: "denied by " + r.String()}, true
		}
	}
	return Verdict{}, false
}

// AllowFlag returns the flag that allows t, quoted for a shell.
func AllowFlag(t Target) string {
	if slices.Contains(webPorts(), t.Port) {
		return "--allow " + text.Shell(t.Host.String())
	}
	return "--allow " + text.Shell(t.String())
}
