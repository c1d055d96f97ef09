// Package hostrule decides which hosts a box may reach. It does no I/O.
//
// A rule is a pattern with an optional port, or a preset, and may be narrowed:
//
//	rule    = hosts | methods " " hosts [path]
//	hosts   = pattern [":" port] | "@" preset
//	pattern = name | "*." name | address | address "/" bits | "*"
//	port    = 1..65535 | "*"
//	methods = method {"," method} | "*"
//
// An IPv6 address or range takes brackets before a port. "*.name" matches
// names below name at any depth, and not name itself. In a path, "*" matches
// within a segment and "**" any number of segments. A rule with methods is
// narrow: it is for some HTTP requests only, and takes no range and no "*".
//
// A decision has two steps, so that a refused name is never looked up.
// [List.Check] judges the host that was asked for; [List.CheckAddr] then
// judges each address that it stands for. Where [List.Narrowed] says so,
// [List.CheckRequest] judges each request as well.
package hostrule

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"cordon/internal/fault"
)

// List holds allow rules, deny rules and pinned names. The zero List refuses
// everything. Any number of goroutines may read a List that none is changing.
type List struct {
	allow, deny []rule
	pins        map[Host]netip.Addr
	ceiling     *List // see Cap
	ceilingBy   string
}

// The ports that a rule stands for when it names none.
func webPorts() []uint16 { return []uint16{80, 443} }
func allPorts() []uint16 { return []uint16{anyPort} }

// Allow adds an allow rule. Without a port it covers 80 and 443.
func (l *List) Allow(spec string) error {
	rules, err := expand("allow", spec, webPorts())
	if err != nil {
		return err
	}
	if rules[0].block.Bits() == 0 {
		return fault.Usage("cannot allow %q: it takes in this machine and every private network", spec).
			Hint("'*' allows every public host. Name each private range that the box needs.")
	}
	l.allow = append(l.allow, rules...)
	return nil
}

// Deny adds a deny rule, which beats every allow rule and every pin. Without
// a port it covers all ports.
func (l *List) Deny(spec string) error {
	rules, err := expand("deny", spec, allPorts())
	l.deny = append(l.deny, rules...)
	return err
}

// expand turns a rule as a person wrote it into at least one rule.
func expand(verb, spec string, defaultPorts []uint16) ([]rule, error) {
	bad := func(cause error) *fault.Error { return fault.Usage("cannot %s %q: %w", verb, spec, cause) }
	hosts, endpoint, err := cutEndpoint(spec)
	if err != nil {
		return nil, bad(err).Hint("A rule for some requests is METHODS HOST[:PORT][/PATH], as in 'GET,HEAD example.com/org/**'.")
	}
	specs := []string{hosts}
	if name, ok := strings.CutPrefix(specs[0], "@"); ok {
		if specs = preset(strings.ToLower(name)); specs == nil {
			return nil, bad(errors.New("there is no such preset")).Hint("The presets are %s.", strings.Join(Presets(), ", "))
		}
	} else if _, rest, ok := strings.Cut(specs[0], "://"); ok {
		host, _, _ := strings.Cut(rest, "/")
		if _, err := parseRules(host, defaultPorts); err != nil {
			host = "example.com"
		}
		return nil, bad(errors.New("a rule names a host, not a URL")).Hint("Write the host alone: %s", host)
	} else if strings.Contains(hosts, ",") {
		return nil, bad(errors.New("a rule names one host")).Hint("Give each host a rule of its own.")
	}
	var rules []rule
	for _, s := range specs {
		more, err := parseRules(s, defaultPorts)
		if err != nil {
			return nil, bad(err).Hint("A rule is HOST[:PORT], *.DOMAIN, an address, a range, '*' or @PRESET.")
		}
		rules = append(rules, more...)
	}
	for i := range rules {
		if rules[i].endpoint = endpoint; rules[i].narrow() && rules[i].all {
			return nil, bad(errors.New("methods cannot be checked on every host, since TLS is opened for named hosts only")).
				Hint("Name each host, or write *.DOMAIN.")
		}
	}
	return rules, nil
}

// cutEndpoint takes the methods and the path, if any, off a rule.
func cutEndpoint(spec string) (hosts string, e Endpoint, err error) {
	fields := strings.Fields(spec)
	switch {
	case len(fields) < 2:
		return strings.TrimSpace(spec), e, nil
	case len(fields) > 2:
		return "", e, errors.New("a rule has one space at most, after its methods")
	case strings.Contains(fields[1], "://"):
		return "", e, errors.New("a rule names a host, not a URL")
	}
	if _, err := netip.ParsePrefix(fields[1]); err == nil {
		return "", e, errors.New("a rule with methods takes one address, not a range")
	}
	hosts, path := fields[1], everyPath
	if i := strings.Index(hosts, "/"); i >= 0 {
		hosts, path = hosts[:i], hosts[i:]
	}
	e, err = newEndpoint(fields[0], path)
	return hosts, e, err
}

// Widened returns a copy of l with one more allow rule, for a run that has
// begun. opened lists the hosts that the run can open TLS for, as
// NarrowedHosts spells them. A rule that could have no effect is an error.
func (l *List) Widened(spec string, opened []string) (*List, error) {
	wider := &List{allow: slices.Clone(l.allow), deny: l.deny, pins: l.pins, ceiling: l.ceiling, ceilingBy: l.ceilingBy}
	if err := wider.Allow(spec); err != nil {
		return nil, err
	}
	added := wider.allow[len(l.allow):]
	if l.ceiling != nil && !slices.ContainsFunc(added, l.ceiling.overlaps) {
		return nil, fault.New("cannot allow %q: it is %s", spec, l.pastCeiling().Reason).Hint("Ask whoever looks after that file.")
	}
	for _, r := range added {
		canOpen := func(host string) bool {
			p, err := parsePattern(host)
			return err == nil && p.includes(r.pattern)
		}
		if r.narrow() && !slices.ContainsFunc(opened, canOpen) {
			return nil, fault.New("cannot allow %q in a live run: checking methods and paths means opening TLS, and the run's certificate authority does not cover %s", spec, r.pattern).
				Hint("Allow the whole host, or start a new run with this rule.")
		}
	}
	var denial rule
	for _, r := range added {
		var void bool
		if denial, void = l.voids(r); !void {
			return wider, nil
		}
	}
	return nil, fault.New("cannot allow %q: it is denied by %s", spec, denial).Hint("Deny beats allow. Start a new run without that rule.")
}

// voids returns a deny rule that leaves nothing of the allow rule r.
func (l *List) voids(r rule) (rule, bool) {
	for _, d := range l.deny {
		if !d.narrow() && (d.port == anyPort || d.port == r.port) && d.includes(r.pattern) {
			return d, true
		}
	}
	return rule{}, false
}

// Pin reads HOST=IP and makes the name stand for that address, which may be
// private or loopback. It does not allow the name. A later pin of the same
// name replaces an earlier one, so that a flag overrides configuration.
func (l *List) Pin(spec string) error {
	name, addr, err := parsePin(spec)
	if err != nil {
		return fault.Usage("cannot pin %q: %w", spec, err).Hint("A pin is HOST=IP, as in api.example.com=127.0.0.1.")
	}
	if l.pins == nil {
		l.pins = make(map[Host]netip.Addr)
	}
	l.pins[name] = addr
	return nil
}

func parsePin(spec string) (Host, netip.Addr, error) {
	left, right, ok := strings.Cut(spec, "=")
	if !ok {
		return Host{}, netip.Addr{}, errors.New(`there is no "="`)
	}
	name, err := parseWithoutPort(left)
	if err != nil {
		return Host{}, netip.Addr{}, err
	}
	if name.addr.IsValid() {
		return Host{}, netip.Addr{}, errors.New("only a name can be pinned")
	}
	to, err := parseWithoutPort(right)
	if err != nil {
		return Host{}, netip.Addr{}, err
	}
	if !to.addr.IsValid() {
		return Host{}, netip.Addr{}, errors.New("a name is pinned to an address, not to another name")
	}
	return name, to.addr, nil
}

func parseWithoutPort(s string) (Host, error) {
	host, _, hasPort, err := splitPort(strings.TrimSpace(s))
	if err != nil {
		return Host{}, err
	}
	if hasPort {
		return Host{}, errors.New("a pin takes no port")
	}
	return ParseHost(host)
}

// Pinned returns the address that h is pinned to.
func (l *List) Pinned(h Host) (netip.Addr, bool) {
	addr, ok := l.pins[h]
	return addr, ok
}

// Describe returns the list in the syntax that Allow, Deny and Pin read, with
// presets expanded. The result does not depend on the order, spelling or
// repetition of the rules.
func (l *List) Describe() (allow, deny, pins []string) {
	for name, addr := range l.pins {
		pins = append(pins, name.String()+"="+addr.String())
	}
	slices.Sort(pins)
	return describe(l.allow, webPorts()), describe(l.deny, allPorts()), pins
}

// describe leaves the port off a pattern that has all of defaultPorts.
func describe(rules []rule, defaultPorts []uint16) []string {
	have := make(map[rule]bool, len(rules))
	for _, r := range rules {
		have[r] = true
	}
	specs := make(map[string]bool, len(rules))
	for r := range have {
		lacks := func(port uint16) bool { return !have[rule{r.pattern, port, r.endpoint}] }
		_, err := netip.ParsePrefix(r.pattern.String() + r.endpoint.path)
		readsAsRange := r.narrow() && err == nil
		if slices.Contains(defaultPorts, r.port) && !slices.ContainsFunc(defaultPorts, lacks) && !readsAsRange {
			specs[r.spell("")] = true
		} else {
			specs[r.String()] = true
		}
	}
	return slices.Sorted(maps.Keys(specs))
}
