package hostrule

import "slices"

// Holds reports whether the rule is for host, on whatever port.
func (h Hosts) Holds(host Host) bool {
	return slices.ContainsFunc(h.rules, func(r rule) bool { return r.holds(host) })
}
