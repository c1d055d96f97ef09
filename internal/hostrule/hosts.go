package hostrule

import (
	"slices"
	"strings"
)

// Hosts is one rule as a person wrote it, for a table in which rules compete.
type Hosts struct {
	rules []rule
	ports []uint16 // what it stands for if it names none
}

// WebHosts reads a rule that without a port covers 80 and 443. verb is for errors.
func WebHosts(verb, spec string) (Hosts, error) {
	rules, err := expand(verb, spec, webPorts())
	return Hosts{rules, webPorts()}, err
}

// AnyPortHosts reads a rule that without a port covers them all.
func AnyPortHosts(verb, spec string) (Hosts, error) {
	rules, err := expand(verb, spec, allPorts())
	return Hosts{rules, allPorts()}, err
}

// Narrow reports whether the rule is for some HTTP requests only.
func (h Hosts) Narrow() bool { return slices.ContainsFunc(h.rules, rule.narrow) }

// OnlyNames reports whether the rule holds no address.
func (h Hosts) OnlyNames() bool {
	return !slices.ContainsFunc(h.rules, func(r rule) bool { return r.all || r.block.IsValid() })
}

// Describe spells the rule as List.Describe does.
func (h Hosts) Describe() []string { return describe(h.rules, h.ports) }

// Match reports whether the rule holds t, and how specifically. The host counts
// first: a name or one address, then a longer suffix or a smaller range, then
// "*". Between equal hosts, a port's number beats "*".
func (h Hosts) Match(t Target) (rank int, ok bool) {
	for _, r := range h.rules {
		if r.matches(t) {
			rank, ok = max(rank, r.rank()), true
		}
	}
	return rank, ok
}

// Holds reports whether the rule is for host, on whatever port.
func (h Hosts) Holds(host Host) bool {
	return slices.ContainsFunc(h.rules, func(r rule) bool { return r.holds(host) })
}

// Touches is Match for a rule that restricts, which also holds an IPv4 address
// inside an IPv6 one.
func (h Hosts) Touches(t Target) (rank int, ok bool) {
	if rank, ok = h.Match(t); ok {
		return rank, true
	}
	if inner, embeds := embedded(t.Host.addr); embeds {
		return h.Match(Target{Host{addr: inner}, t.Port})
	}
	return 0, false
}

func (r rule) rank() int {
	host := maxName
	switch {
	case r.all:
		host = 0
	case r.suffix != "":
		host = strings.Count(r.suffix, ".")
	case r.block.IsValid() && !r.block.IsSingleIP():
		host = 1 + r.block.Bits()
	}
	if r.port == anyPort {
		return 2 * host
	}
	return 2*host + 1
}

// Includes reports whether the list's allow rules take in all of h.
func (l *List) Includes(h Hosts) bool {
	return !slices.ContainsFunc(h.rules, func(r rule) bool {
		return !slices.ContainsFunc(l.allow, func(a rule) bool {
			return (a.port == anyPort || a.port == r.port) && a.includes(r.pattern) && (!a.narrow() || a.endpoint == r.endpoint)
		})
	})
}
