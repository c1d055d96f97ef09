package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/hostrule"
	"cordon/internal/secret"
)

const (
	// placeholderMark is in every placeholder, for whoever comes across one.
	placeholderMark = "cordon_placeholder_"
	// hostLoopback is the box's name for the host's loopback. Its own
	// localhost never leads out.
	hostLoopback = "host.cordon.internal"
	// minKnown is the length from which a value is looked for in files.
	minKnown = 8
)

func newPlaceholder(prefix string) string {
	return prefix + placeholderMark + strings.ToLower(rand.Text())
}

// base is a provider's base URL, as the box uses it.
type base struct {
	url    string
	host   string
	port   int
	prefix string // the path, without a final slash
	pin    string // for --resolve, if the user's URL was on loopback
	plain  bool   // it is http://
	custom bool   // it is not the one that the CLI would use by itself
}

// parseBase reads a base URL. Errors name its origin and do not quote it.
func parseBase(raw, origin string) (base, error) {
	raw = strings.TrimSpace(raw)
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return base{}, fault.Usage("%s is not an http:// or https:// URL", origin)
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return base{}, fault.Usage("%s holds a password or a query, which the box would get to see", origin).
			Hint("take it out, and give the credential as a key or a header")
	}
	b := base{url: raw, host: strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")), port: 443, prefix: strings.TrimRight(u.EscapedPath(), "/")}
	if b.plain = u.Scheme == "http"; b.plain {
		b.port = 80
	}
	if u.Port() != "" {
		b.port, _ = strconv.Atoi(u.Port())
	}
	if _, err := hostrule.ParseHost(b.host); err != nil || b.port < 1 || b.port > 65535 || strings.Contains(b.prefix, "*") {
		return base{}, fault.Usage("%s has no usable host, port and path", origin)
	}
	addr, isLoopback := loopback(b.host)
	if !isLoopback {
		return b, nil
	}
	if u.Scheme == "https" {
		return base{}, fault.Usage("%s is HTTPS on loopback, but in a box that address is the box's own", origin).
			Hint("use http://, or another name from its certificate with --resolve NAME=%s", addr)
	}
	b.host = hostLoopback
	if addr.String() != "127.0.0.1" {
		b.host = fmt.Sprintf("ip-%x.%s", addr.AsSlice(), hostLoopback)
	}
	u.Host = b.address()
	b.url, b.pin = u.String(), b.host+"="+addr.String()
	return b, nil
}

func loopback(host string) (netip.Addr, bool) {
	addr, _ := netip.ParseAddr(host)
	if host == "localhost" || strings.HasSuffix(host, ".localhost") || addr.IsUnspecified() {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	return addr.Unmap(), addr.IsLoopback()
}

func (b base) address() string { return net.JoinHostPort(b.host, strconv.Itoa(b.port)) }

// route is a base URL that the box may reach, and the requests below it that
// may carry a key.
type route struct {
	base
	paths []string
}

// key returns one of the profile's keys, which the caller is then to bind.
func (r *preparation) key(name string) Key {
	r.done[name] = true
	return r.profile.Keys[name]
}

// open allows a key's base URL: the one configured in the CLI's settings, else
// its variable's, else the profile's.
func (r *preparation) open(k Key, configured, setting string) (route, error) {
	raw, origin := configured, setting
	if raw == "" && k.URLVariable != "" {
		raw, origin = r.getenv(k.URLVariable), k.URLVariable
	}
	custom := raw != "" || k.custom
	if raw == "" {
		raw, origin = k.URL, cmp.Or(k.URLVariable, setting)
	}
	b, err := parseBase(raw, origin)
	if err != nil {
		return route{}, err
	}
	b.custom = custom
	if !slices.Contains(r.Allow, b.address()) {
		r.Allow = append(r.Allow, b.address())
	}
	if b.pin != "" && !slices.Contains(r.Resolve, b.pin) {
		r.Resolve = append(r.Resolve, b.pin)
	}
	if b.custom && k.URLVariable != "" && configured == "" {
		r.env[k.URLVariable] = b.url
	}
	paths := k.Paths
	if len(paths) == 0 {
		paths = r.profile.Paths
	}
	if len(paths) == 0 {
		paths = []string{"* /**"}
	}
	to := route{base: b}
	for _, spec := range paths {
		methods, path, _ := strings.Cut(strings.TrimSpace(spec), " ")
		to.paths = append(to.paths, methods+" "+b.prefix+strings.TrimSpace(path))
	}
	return to, nil
}

func (r *preparation) grant(name string, to route, placeholder string, value func(context.Context) (string, error), known ...string) {
	if to.plain && !slices.Contains(r.Plain, to.host) {
		r.Plain = append(r.Plain, to.host)
	}
	r.Grants = append(r.Grants, secret.Grant{
		Binding: secret.Binding{Name: name, Host: to.host, Port: to.port}, Placeholder: placeholder, Paths: to.paths, Value: value, Known: known,
	})
}

// credential is a real key and the name that the log knows it by.
type credential struct {
	name, value string
	variable    bool // the name is that of the variable that held it
}

func (c credential) found() bool { return c.value != "" }

// bind grants a key, and returns its placeholder.
func (r *preparation) bind(c credential, to route) string {
	placeholder := newPlaceholder("")
	r.grant(c.name, to, placeholder, func(context.Context) (string, error) { return c.value, nil }, c.value)
	if len(c.value) >= minKnown {
		r.values[c.value] = placeholder
	}
	if c.variable {
		r.env[c.name] = placeholder
	}
	return placeholder
}

// lookup returns the first of the variables that has a value: from the CLI's
// settings, cordon's store, the environment, or the CLI's .env file.
func (r *preparation) lookup(variables ...string) (credential, error) {
	for _, name := range variables {
		value := r.over[name]
		if value == "" && secret.CheckName(name) == nil {
			var err error
			if value, err = r.host.Lookup(name); err != nil && !errors.Is(err, secret.ErrNotSet) {
				return credential{}, err
			}
		}
		if value = strings.TrimSpace(cmp.Or(value, r.under[name])); value != "" {
			return credential{name, value, true}, nil
		}
	}
	return credential{}, nil
}

// exported is lookup for the variables that the CLI would see on the host. A
// key that is only in cordon's store must not displace a subscription.
func (r *preparation) exported(variables ...string) (credential, error) {
	return r.lookup(slices.DeleteFunc(slices.Clone(variables), func(name string) bool { return r.getenv(name) == "" })...)
}

// header returns the box's value for a header that the user sends to a provider.
func (r *preparation) header(name, value string, to route) string {
	if !credentialName(name) && !opaque(value) && newMasker(r.values).text(value) == value {
		return value
	}
	scheme := ""
	if token, ok := strings.CutPrefix(value, "Bearer "); ok {
		scheme, value = "Bearer ", token
	}
	if value == "" {
		return scheme
	}
	return scheme + r.bind(credential{name: secretName(r.profile.Name, name), value: value}, to)
}

// secretName makes a name for a credential that came from no variable.
func secretName(words ...string) string {
	return strings.Map(func(c rune) rune {
		if 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' {
			return c
		}
		return '_'
	}, strings.ToUpper(strings.Join(words, "_")))
}

// bindOtherKeys binds each key that is no more than a variable.
func (r *preparation) bindOtherKeys() error {
	for _, name := range slices.Sorted(maps.Keys(r.profile.Keys)) {
		if r.done[name] {
			continue
		}
		k := r.key(name)
		to, err := r.open(k, "", "the url of keys."+name)
		if err != nil {
			return err
		}
		c, err := r.lookup(k.Variables...)
		if err != nil {
			return err
		}
		if c.found() {
			r.bind(c, to)
		}
	}
	return nil
}
