package secret

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/hostrule"
	"cordon/internal/text"
)

const maxName = 128

// CheckName refuses a name that could not be a variable's. The error does not
// repeat the name, since a value may have been typed in its place.
func CheckName(name string) error {
	if strings.Contains(name, "=") {
		return fault.Usage("a secret's value cannot be an argument, where other programs would see it").
			Hint("give the name alone; `cordon secret set NAME` asks for the value")
	}
	valid := name != "" && len(name) <= maxName && !isDigit(name[0])
	for _, c := range []byte(name) {
		valid = valid && (isLetter(c) || isDigit(c) || c == '_')
	}
	if !valid {
		return fault.Usage("a secret is named as a variable is: up to %d letters, digits and underscores, with no digit first", maxName)
	}
	return nil
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// Binding says where a secret may go, and for how long.
type Binding struct {
	Name    string
	Host    string        // a name, an address without brackets, or *.suffix
	Port    int           // 0: each allowed port
	Expires time.Duration // from the start of the run; 0: never
	Uses    int           // requests; 0: defaultUses
}

// ParseBinding reads NAME@HOST[:PORT][,expires=TIME][,uses=N].
func ParseBinding(spec string) (Binding, error) {
	name, rest, found := strings.Cut(strings.TrimSpace(spec), "@")
	if err := CheckName(name); err != nil {
		return Binding{}, err
	}
	const form = "write NAME@HOST[:PORT][,expires=1h][,uses=N], as in GITHUB_TOKEN@api.github.com"
	if !found {
		return Binding{}, fault.Usage("a secret needs the host that it may go to").Hint(form)
	}
	b := Binding{Name: name}
	fields := strings.Split(rest, ",")
	err := b.parseHost(strings.TrimSpace(fields[0]))
	for _, option := range fields[1:] {
		if err == nil {
			err = b.parseOption(strings.TrimSpace(option))
		}
	}
	if err != nil {
		return Binding{}, fault.Usage("cannot bind %s to %q: %w", name, rest, err).Hint(form)
	}
	return b, nil
}

func (b *Binding) parseHost(s string) error {
	if strings.Contains(s, "/") {
		return errors.New("a secret is bound to a host, not to a URL or a range")
	}
	s, wild := strings.CutPrefix(s, "*.")
	if strings.Contains(s, "*") {
		return errors.New("a wildcard is a whole first label, as in *.example.com")
	}
	t, err := hostrule.ParseTarget(s, 1)
	if err != nil {
		return err
	}
	if _, err := hostrule.ParseTarget(s, 0); err == nil {
		b.Port = int(t.Port)
	}
	b.Host = t.Host.String()
	if wild {
		if _, isAddr := t.Host.Addr(); isAddr || !strings.Contains(b.Host, ".") {
			return errors.New("a wildcard needs a domain of two labels or more, as in *.example.com")
		}
		b.Host = "*." + b.Host
	}
	return nil
}

func (b *Binding) parseOption(option string) (err error) {
	switch key, value, _ := strings.Cut(option, "="); {
	case key == "expires" && b.Expires == 0:
		if b.Expires, err = text.ParseDuration(value); err != nil || b.Expires <= 0 {
			return errors.New("expires takes a time, as 90s, 1h or 7d")
		}
	case key == "uses" && b.Uses == 0:
		if b.Uses, err = strconv.Atoi(value); err != nil || b.Uses <= 0 {
			return errors.New("uses takes a number from 1 up")
		}
	case key == "expires" || key == "uses":
		return fmt.Errorf("%s is given twice", key)
	default:
		return fmt.Errorf("%q is not an option; a second host takes a binding of its own", option)
	}
	return nil
}

// Place returns HOST[:PORT] as a rule spells it.
func (b Binding) Place() string {
	host := b.Host
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if b.Port != 0 {
		host += ":" + strconv.Itoa(b.Port)
	}
	return host
}

// String returns the binding in the form that ParseBinding reads.
func (b Binding) String() string {
	s := b.Name + "@" + b.Place()
	if b.Expires != 0 {
		s += ",expires=" + b.Expires.String()
	}
	if b.Uses != 0 {
		s += ",uses=" + strconv.Itoa(b.Uses)
	}
	return s
}

// Covers reports whether the binding names t.
func (b Binding) Covers(t hostrule.Target) bool {
	if b.Port != 0 && b.Port != int(t.Port) {
		return false
	}
	if suffix, wild := strings.CutPrefix(b.Host, "*"); wild {
		_, isAddr := t.Host.Addr()
		return !isAddr && strings.HasSuffix(t.Host.String(), suffix)
	}
	return b.Host == t.Host.String()
}

// Warnings says where binding value will do less than the user may think. A
// binding opens no network, and that is no error: configuration may bind a
// secret for every project, and a live run may yet be allowed the host.
func (b Binding) Warnings(value string, rules *hostrule.List) (lines []string) {
	// The host's loopback is reached by --host-port, which is no rule.
	if addr, _ := netip.ParseAddr(b.Host); b.Host == "localhost" {
		b.Host = "127.0.0.1"
		lines = append(lines, fmt.Sprintf("%s is bound to localhost, which is the box's own; for a --host-port, write --secret %s", b.Name, b))
	} else if !addr.IsLoopback() && !b.reachable(rules) {
		lines = append(lines, fmt.Sprintf("%s is bound to %s, which the box may not reach; add --allow %s", b.Name, b.Place(), text.Shell(b.Place())))
	}
	if len(value) < minKnown {
		lines = append(lines, fmt.Sprintf("%s is under %d bytes long, too short to be taken out of responses and logs", b.Name, minKnown))
	}
	return lines
}

// reachable tries an example of the binding's hosts, and of each rule's.
func (b Binding) reachable(rules *hostrule.List) bool {
	names := []string{b.Host}
	if strings.HasPrefix(b.Host, "*") {
		allow, _, _ := rules.Describe()
		for _, rule := range allow {
			name := rule[strings.IndexByte(rule, ' ')+1:]
			names = append(names, name[:strings.IndexAny(name+"/", ":/")])
		}
	}
	return slices.ContainsFunc(names, func(name string) bool {
		host, err := hostrule.ParseHost(strings.Replace(name, "*", "any", 1))
		t := hostrule.Target{Host: host, Port: uint16(b.Port)}
		return err == nil && b.Covers(t) && (b.Port == 0 && rules.CheckName(host).Allowed || b.Port != 0 && rules.Check(t).Allowed)
	})
}
