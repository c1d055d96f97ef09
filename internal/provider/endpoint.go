package provider

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"cordon/internal/egress"
	"cordon/internal/fault"
	"cordon/internal/hostrule"
	"cordon/internal/secret"
	"cordon/internal/truststore"
)

// minKey is the length below which a key is a stand-in for a local server, such
// as "x", and blotting it out of a message would only garble the words.
const minKey = 4

// endpoint is where requests go, and with which key.
type endpoint struct {
	kind   Kind
	urls   []*url.URL // the readings of the base URL, likeliest first; one host
	target hostrule.Target
	key    string
	// withheld is set if the key's bindings leave this host out.
	withheld bool
}

func newEndpoint(cfg Config) (e endpoint, err error) {
	if cfg.Kind == "" {
		e.kind, cfg.Lookup, err = guessKind(cfg)
	} else {
		e.kind, err = ParseKind(string(cfg.Kind))
	}
	if err != nil {
		return e, err
	}
	base, target, err := parseBase(cmp.Or(cfg.BaseURL, strings.TrimSpace(cfg.Getenv(e.kind.urlVariable())), "https://"+e.kind.host()))
	if err != nil {
		return e, err
	}
	e.target, e.urls = target, readings(e.kind, base)
	if other := e.kind.other(); target.Host.String() == other.host() {
		return e, fault.Usage("%s is not a server of the provider %s", other.host(), e.kind).Hint("use --provider %s", other)
	}
	return e, e.findKey(cfg)
}

// guessKind chooses a provider that was not named. The lookup that it returns
// remembers what was found, since asking may run a password manager.
func guessKind(cfg Config) (Kind, func(string) (string, error), error) {
	var target hostrule.Target
	if cfg.BaseURL != "" {
		var err error
		if _, target, err = parseBase(cfg.BaseURL); err != nil {
			return "", nil, err
		}
	}
	switch host := target.Host.String(); {
	case host == OpenAI.host():
		return OpenAI, cfg.Lookup, nil
	case host == Anthropic.host():
		return Anthropic, cfg.Lookup, nil
	case cfg.BaseURL != "" && !isLoopback(target):
		return "", nil, fault.Usage("cannot tell which provider's key %s should get", host).
			Hint("add --provider anthropic or --provider openai")
	case strings.HasPrefix(cfg.Model, "claude-"):
		return Anthropic, cfg.Lookup, nil
	case strings.HasPrefix(cfg.Model, "gpt-"):
		return OpenAI, cfg.Lookup, nil
	}
	for _, k := range []Kind{Anthropic, OpenAI} {
		if key, err := cfg.Lookup(k.KeyName()); !errors.Is(err, secret.ErrNotSet) {
			return k, func(string) (string, error) { return key, err }, nil
		}
	}
	if cfg.BaseURL != "" || cfg.Getenv(OpenAI.urlVariable()) != "" {
		return OpenAI, cfg.Lookup, nil
	}
	return "", nil, fault.Usage("there is no key for a model: neither %s nor %s is set", Anthropic.KeyName(), OpenAI.KeyName()).
		Hint("store one with `cordon secret set %s`, or name a local server with --base-url and --model", Anthropic.KeyName())
}

// parseBase does not repeat a URL in its errors, since it may hold a credential.
func parseBase(base string) (*url.URL, hostrule.Target, error) {
	u, err := url.Parse(strings.TrimSpace(base))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, hostrule.Target{}, fault.Usage("the base URL is not an http:// or https:// URL").
			Hint("write it like http://localhost:11434/v1")
	}
	if u.User != nil {
		return nil, hostrule.Target{}, fault.Usage("the base URL holds a user name or password").
			Hint("give the key with `cordon secret set`")
	}
	port := uint16(443)
	if u.Scheme == "http" {
		port = 80
	}
	target, err := hostrule.ParseTarget(u.Host, port)
	if err != nil {
		return nil, target, fault.Usage("the base URL's host: %w", err)
	}
	return u, target, nil
}

// readings returns the URLs that a base URL may mean. Anthropic's SDK adds /v1
// to it and OpenAI's does not, and people mix the two up.
func readings(k Kind, base *url.URL) (urls []*url.URL) {
	verb := "/chat/completions"
	if k == Anthropic {
		verb = "/messages"
	}
	given := strings.TrimSuffix(strings.TrimRight(base.EscapedPath(), "/"), verb)
	root := given
	for strings.HasSuffix(root, "/v1") {
		root = strings.TrimRight(strings.TrimSuffix(root, "/v1"), "/")
	}
	paths := []string{root + "/v1"}
	if k == OpenAI && given == "" {
		paths = []string{"/v1", ""}
	} else if k == OpenAI && given == root {
		paths = []string{root, root + "/v1"}
	}
	for _, path := range paths {
		u := *base
		u.RawPath, u.Fragment = path+verb, ""
		u.Path, _ = url.PathUnescape(u.RawPath) // it was parsed once
		urls = append(urls, &u)
	}
	return urls
}

func (e *endpoint) official() bool { return e.target.Host.String() == e.kind.host() }

func (e *endpoint) plain() bool { return e.urls[0].Scheme == "http" }

func isLoopback(t hostrule.Target) bool {
	addr, _ := t.Host.Addr()
	return addr.IsLoopback() || t.Host.String() == "localhost"
}

func (e *endpoint) findKey(cfg Config) error {
	name, bound, covered := e.kind.KeyName(), false, false
	for _, b := range cfg.Bindings {
		if b.Name == name {
			bound, covered = true, covered || b.Covers(e.target)
		}
	}
	if e.withheld = bound && !covered; e.withheld && e.official() {
		return fault.Usage("%s is bound to other hosts than %s", name, e.kind.host()).Hint("%s", e.keyHint())
	} else if e.withheld {
		return nil
	}
	key, err := cfg.Lookup(name)
	if errors.Is(err, secret.ErrNotSet) && !e.official() {
		return nil // local servers need none
	} else if err != nil {
		return err
	}
	switch e.key = strings.TrimSpace(key); {
	case strings.ContainsFunc(e.key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return fault.Usage("%s holds a character that no key has", name).Hint("%s", e.keyHint())
	case e.official() && e.kind.other().made(e.key):
		return fault.Usage("%s holds a key of the provider %s", name, e.kind.other()).Hint("%s", e.keyHint())
	case e.key != "" && e.plain() && !isLoopback(e.target):
		return fault.Usage("%s would go to %s without encryption", name, e.target).
			Hint("use https://; if that server needs no key, unset the key, or bind it to its own host: %s@%s", name, e.kind.host())
	}
	return nil
}

func (e *endpoint) keyHint() string {
	name := e.kind.KeyName()
	if e.withheld {
		return "no key was sent, as " + name + " is bound to other hosts; to send it, add " + name + "@" + e.target.String() + " to secrets.bind"
	}
	return "store the key with `cordon secret set " + name + "`, or set the variable; a stored key comes first"
}

func (e *endpoint) newTransport(cfg Config) (*http.Transport, error) {
	roots, err := truststore.ReadRoots(cfg.UpstreamCAs)
	if err != nil {
		return nil, err
	}
	proxy, err := egress.ProxyFrom(cfg.Getenv).Choose(e.target, e.urls[0].Scheme)
	if err != nil {
		return nil, fault.Usage("%w", err)
	}
	dialer := &net.Dialer{Timeout: 30 * time.Second}
	if e.plain() && e.key != "" {
		dialer.Control = onlyLoopback // whatever the resolver makes of localhost
	}
	return &http.Transport{
		Proxy: http.ProxyURL(proxy), DialContext: dialer.DialContext, ForceAttemptHTTP2: true,
		TLSClientConfig:     &tls.Config{RootCAs: egress.RootsWith(roots)},
		TLSHandshakeTimeout: 30 * time.Second, IdleConnTimeout: 90 * time.Second, MaxResponseHeaderBytes: 1 << 20,
	}, nil
}

func onlyLoopback(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
		return &failure{kind: ErrRejected, message: address + " is not a loopback address, and the key would go unencrypted"}
	}
	return nil
}
