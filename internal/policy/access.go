package policy

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"cordon/internal/secret"
)

// Port is a TCP port.
type Port int

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Port) UnmarshalText(b []byte) error {
	n, err := strconv.ParseUint(string(b), 10, 16)
	if err != nil || n == 0 {
		return fmt.Errorf("%q is not a port: write a number from 1 to 65535", b)
	}
	*p = Port(n)
	return nil
}

// Publish is the argument of --publish.
type Publish struct {
	Host netip.AddrPort // port 0 asks for a free one
	Port Port           // in the box
}

// UnmarshalText reads [ADDR:]HOSTPORT:PORT, or PORT alone for both.
func (p *Publish) UnmarshalText(b []byte) error {
	host, port := string(b), string(b)
	if i := strings.LastIndexByte(host, ':'); i >= 0 {
		host, port = host[:i], host[i+1:]
	}
	if host = strings.TrimPrefix(host, "localhost:"); !strings.Contains(host, ":") {
		host = "127.0.0.1:" + host
	}
	var err error
	if p.Host, err = netip.ParseAddrPort(host); err != nil || p.Port.UnmarshalText([]byte(port)) != nil {
		return fmt.Errorf("%q is not [ADDR:]HOSTPORT:PORT, as 8080:3000, 0:3000 or [::1]:8080:3000 is", b)
	}
	return nil
}

func (p Publish) String() string { return fmt.Sprintf("%s:%d", p.Host, p.Port) }

// Binding is the argument of --secret.
type Binding struct{ secret.Binding }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Binding) UnmarshalText(b []byte) (err error) {
	s.Binding, err = secret.ParseBinding(string(b))
	return err
}

// Exposure is the argument of --expose: a secret whose real value the box gets,
// in the variable of that name or, if there is a Path, in that file.
type Exposure struct {
	Name string
	Path Path
}

// UnmarshalText reads NAME or NAME=PATH.
func (e *Exposure) UnmarshalText(b []byte) error {
	name, path, toFile := strings.Cut(string(b), "=")
	if err := secret.CheckName(name); err != nil {
		return err
	}
	// The message leaves out what followed the name, which may be the value.
	if toFile && !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "~/") && !strings.HasPrefix(path, "./") {
		return fmt.Errorf("after %s= comes the path of a file in the box, starting with /, ~/ or ./, and never a value", name)
	}
	*e = Exposure{name, Path(path)}
	return nil
}

func (e Exposure) String() string { return strings.TrimSuffix(e.Name+"="+string(e.Path), "=") }

// Spell writes out each value of a list as a flag would take it.
func Spell[T any](list []T) []string {
	out := make([]string, len(list))
	for i, value := range list {
		out[i] = fmt.Sprint(value)
	}
	return out
}
