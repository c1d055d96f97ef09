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
	port uint16
}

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
		return []rule{{p, anyPort}}, nil
	}
	if hasPort {
		n, err := parsePort(port)
		if err != nil {
			return nil, err
		}
		return []rule{{p, n}}, nil
	}
	rules := make([]rule, len(defaultPorts))
	for i, n := range defaultPorts {
		rules[i] = rule{p, n}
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
			return pattern{}, errors.New("a rule names a host, not a path")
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

func (r rule) matches(t Target) bool {
	if r.port != anyPort && r.port != t.Port {
		return false
	}
	switch {
	case r.all:
		return true
	case r.block.IsValid():
		return r.block.Contains(t.Host.addr)
	case r.suffix != "":
		return strings.HasSuffix(t.Host.name, r.suffix)
	}
	return r.name == t.Host.name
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
	host := r.pattern.String()
	if r.block.Addr().Is6() {
		host = "[" + host + "]"
	}
	if r.port == anyPort {
		return host + ":*"
	}
	return host + ":" + strconv.Itoa(int(r.port))
}
