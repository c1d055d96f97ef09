package hostrule

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The limits of DNS, in bytes.
const (
	maxName  = 253
	maxLabel = 63
)

// Host is a name or an address in its one normal form, so two spellings of a
// host compare equal. Only ParseHost makes one.
type Host struct {
	name string
	addr netip.Addr
}

// ParseHost normalises a name or an address, the latter without brackets. It
// refuses any spelling that two programs could read as different hosts.
func ParseHost(s string) (Host, error) {
	if strings.Contains(s, ":") {
		addr, err := netip.ParseAddr(s)
		if err != nil {
			return Host{}, errors.New("it is not a valid IPv6 address")
		}
		if addr.Zone() != "" {
			return Host{}, errors.New("an address cannot have a zone")
		}
		return Host{addr: addr.Unmap()}, nil
	}
	s = strings.TrimSuffix(s, ".")
	if addr, err := netip.ParseAddr(s); err == nil {
		return Host{addr: addr}, nil
	}
	if err := checkName(s); err != nil {
		return Host{}, err
	}
	return Host{name: strings.ToLower(s)}, nil
}

func checkName(s string) error {
	if s == "" {
		return errors.New("the host is missing")
	}
	if len(s) > maxName {
		return fmt.Errorf("a name has at most %d characters", maxName)
	}
	for _, c := range s {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '-', c == '_', c == '.':
		case c >= utf8.RuneSelf:
			// Clients disagree on how to map Unicode to a name, and what they
			// put on the wire is the ASCII form in any case.
			return fmt.Errorf("%U is not ASCII; write an international name in its xn-- form", c)
		default:
			return fmt.Errorf("a name cannot hold %q", c)
		}
	}
	var last string
	for last = range strings.SplitSeq(s, ".") {
		if last == "" || len(last) > maxLabel {
			return fmt.Errorf("each part of a name has 1 to %d characters", maxLabel)
		}
	}
	if s[0] == '-' {
		return errors.New("a name cannot start with a hyphen")
	}
	if isNumber(strings.ToLower(last)) {
		// inet_aton reads 2130706433, 0x7f.1 and 0177.0.0.1 as 127.0.0.1.
		return errors.New("an IPv4 address is four decimal numbers up to 255, without leading zeros")
	}
	return nil
}

func isNumber(label string) bool {
	if hex, ok := strings.CutPrefix(label, "0x"); ok {
		return strings.Trim(hex, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}

// Addr returns the host's address, if it is one and not a name.
func (h Host) Addr() (netip.Addr, bool) { return h.addr, h.addr.IsValid() }

// String returns the name, or the address without brackets.
func (h Host) String() string {
	if h.addr.IsValid() {
		return h.addr.String()
	}
	return h.name
}

// Bracketed returns the host as a URL spells it.
func (h Host) Bracketed() string {
	if h.addr.Is6() {
		return "[" + h.addr.String() + "]"
	}
	return h.String()
}

// Target is where a connection wants to go.
type Target struct {
	Host Host
	Port uint16
}

// ParseTarget reads HOST[:PORT] as a URL or a CONNECT request spells it. With
// a defaultPort of 0 the port is required.
func ParseTarget(authority string, defaultPort uint16) (Target, error) {
	host, port, hasPort, err := splitPort(authority)
	if err != nil {
		return Target{}, err
	}
	t := Target{Port: defaultPort}
	if t.Host, err = ParseHost(host); err != nil {
		return Target{}, err
	}
	if hasPort {
		if t.Port, err = parsePort(port); err != nil {
			return Target{}, err
		}
	}
	if t.Port == 0 {
		return Target{}, errors.New("the port is missing")
	}
	return t, nil
}

func (t Target) String() string { return t.Host.Bracketed() + ":" + strconv.Itoa(int(t.Port)) }

// splitPort cuts a port off s and the brackets off an IPv6 address. Without
// brackets, several colons make an address that has no port.
func splitPort(s string) (host, port string, hasPort bool, err error) {
	if inner, ok := strings.CutPrefix(s, "["); ok {
		host, rest, closed := strings.Cut(inner, "]")
		port, hasPort = strings.CutPrefix(rest, ":")
		if !closed || !strings.Contains(host, ":") || rest != "" && !hasPort {
			return "", "", false, errors.New("brackets go around an IPv6 address, as in [2001:db8::1]:443")
		}
		return host, port, hasPort, nil
	}
	if strings.Count(s, ":") > 1 {
		return s, "", false, nil
	}
	host, port, hasPort = strings.Cut(s, ":")
	return host, port, hasPort, nil
}

func parsePort(s string) (uint16, error) {
	n, err := strconv.ParseUint(s, 10, 16)
	if err != nil || n == 0 {
		return 0, errors.New("a port is a number from 1 to 65535")
	}
	return uint16(n), nil
}
