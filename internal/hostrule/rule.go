package hostrule

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// anyPort in a rule matches every port.
const anyPort = 0

// A pattern is a set of hosts. Exactly one of its fields is set.
type pattern struct {
	all    bool         // *
	name   string       // example.com
	suffix string       // *.example.com, kept as ".example.com"
	block  netip.Prefix // a range, or one address at full length
}

type rule struct {
	pattern
	port     uint16
	endpoint Endpoint // zero in a rule for the whole host
}

// narrow reports whether the rule is for some HTTP requests only.
func (r rule) narrow() bool { return r.endpoint != Endpoint{} }

// parseRules reads one PATTERN[:PORT], which stands for a rule on each of
// defaultPorts if it names none.
func parseRules(spec string, defaultPorts []uint16) ([]rule, error) {
	host, port, hasPort, err := splitPort(spec)
	if err != nil {
		return nil, err
	}
	p, err := parsePattern(host)
	if err != nil {
		return nil, err
	}
	if port == "*" {
		return []rule{{pattern: p, port: anyPort}}, nil
	}
	if hasPort {
		n, err := parsePort(port)
		if err != nil {
			return nil, err
		}
		return []rule{{pattern: p, port: n}}, nil
	}
	rules := make([]rule, len(defaultPorts))
	for i, n := range defaultPorts {
		rules[i] = rule{pattern: p, port: n}
	}
	return rules, nil
}

func parsePattern(s string) (pattern, error) {
	if s == "*" {
		return pattern{all: true}, nil
	}
	if strings.Contains(s, "/") {
		return parseRange(s)
	}
	s, wild := strings.CutPrefix(s, "*.")
	if strings.Contains(s, "*") {
		return pattern{}, errors.New("a wildcard is a whole first label, as in *.example.com")
	}
	h, err := ParseHost(s)
	switch {
	case err != nil:
		return pattern{}, err
	case h.addr.IsValid() && wild:
		return pattern{}, errors.New("an address takes no wildcard; write a range such as 10.0.0.0/8")
	case h.addr.IsValid():
		return pattern{block: netip.PrefixFrom(h.addr, h.addr.BitLen())}, nil
	case wild:
		return pattern{suffix: "." + h.name}, nil
	}
	return pattern{name: h.name}, nil
}

func parseRange(s string) (pattern, error) {
	block, err := netip.ParsePrefix(s)
	if err != nil {
		base, _, _ := strings.Cut(s, "/")
		if _, err := netip.ParseAddr(base); err != nil {
			return pattern{}, errors.New("a path needs methods before the host, as in 'GET,HEAD example.com/org/**'")
		}
		return pattern{}, errors.New("a range is written as 10.0.0.0/8, fd00::/8 or [fd00::/8]:443")
	}
	// Hosts are unmapped before they are matched, so ranges must be too.
	const mappedBits = 96
	if block.Addr().Is4In6() && block.Bits() >= mappedBits {
		block = netip.PrefixFrom(block.Addr().Unmap(), block.Bits()-mappedBits)
	}
	if block != block.Masked() {
		return pattern{}, fmt.Errorf("write %s for the whole range, or %s for one address", block.Masked(), block.Addr())
	}
	return pattern{block: block}, nil
}

// matches looks at host and port, and not at the rule's endpoint.
func (r rule) matches(t Target) bool {
	return (r.port == anyPort || r.port == t.Port) && r.holds(t.Host)
}

func (p pattern) holds(h Host) bool {
	switch {
	case p.all:
		return true
	case p.block.IsValid():
		return p.block.Contains(h.addr)
	case p.suffix != "":
		return strings.HasSuffix(h.name, p.suffix)
	}
	return p.name == h.name
}

// includes reports whether p holds every host that q does.
func (p pattern) includes(q pattern) bool {
	switch {
	case p.all || q.all:
		return p.all
	case q.block.IsValid():
		return p.block.Contains(q.block.Addr()) && p.block.Bits() <= q.block.Bits()
	case q.suffix != "":
		return p.suffix != "" && strings.HasSuffix(q.suffix, p.suffix)
	}
	return p.holds(Host{name: q.name})
}

func (p pattern) String() string {
	switch {
	case p.all:
		return "*"
	case p.block.IsSingleIP():
		return p.block.Addr().String()
	case p.block.IsValid():
		return p.block.String()
	case p.suffix != "":
		return "*" + p.suffix
	}
	return p.name
}

func (r rule) String() string {
	if r.port == anyPort {
		return r.spell(":*")
	}
	return r.spell(":" + strconv.Itoa(int(r.port)))
}

// spell writes the rule with the given port, which may be empty.
func (r rule) spell(port string) string {
	host := r.pattern.String()
	if r.block.Addr().Is6() && (port != "" || r.narrow()) {
		host = "[" + host + "]"
	}
	if r.narrow() {
		return r.endpoint.methods + " " + host + port + r.endpoint.path
	}
	return host + port
}
