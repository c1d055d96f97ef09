package box

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/harness"
	"cordon/internal/hostrule"
	"cordon/internal/policy"
	"cordon/internal/secret"
	"cordon/internal/view"
)

// profile returns the harness that the run is of, or nil.
func (a *access) profile() (*harness.Profile, error) {
	switch p := a.Policy; {
	case p.Harness == policy.NoHarness, p.Harness == "" && len(a.argv) == 0:
		return nil, nil
	case p.Harness != "":
		return harness.Named(p.Harness, p.Harnesses)
	}
	profile, _ := harness.Find(a.argv[0], a.Policy.Harnesses)
	return profile, nil
}

// useHarness lays a profile beneath the user's own settings.
func (a *access) useHarness() error {
	profile, err := a.profile()
	if profile == nil {
		if err == nil && a.Policy.YoloByFlag {
			err = fault.Usage("--yolo adds a harness's own flag, and this command is not one that cordon knows").
				Hint("pass the command's flag yourself, or name its profile with --harness NAME")
		}
		return err
	}
	// What --env sets is the user's word on the base URL or the key. The
	// profile's answer to a variable that it has read wins, so that a key
	// passed that way still turns into a placeholder.
	read := map[string]bool{}
	given := func(name string) (string, bool) {
		read[name] = true
		value, passed := a.Policy.Passes(name, a.Host.Getenv)
		return value, passed && value != ""
	}
	hidden, _, err := view.Hidden(a.Policy.Hide, a.Root)
	if err != nil {
		return err
	}
	host := harness.Host{
		Home: a.Host.Home, HTTP: a.loginClient, Hidden: hidden,
		Getenv: func(name string) string {
			if value, ok := given(name); ok {
				return value
			}
			return a.Host.Getenv(name)
		},
		Lookup: func(name string) (string, error) {
			if value, ok := given(name); ok {
				return value, nil
			}
			return a.lookup(name)
		},
	}
	shell := len(a.argv) == 0
	if shell {
		a.argv = []string{profile.Name}
	}
	if a.setup, err = profile.Prepare(host, a.argv, a.Root, a.Policy.Yolo); err != nil {
		return err
	}
	if a.harness, a.argv = profile.Name, a.setup.Argv; shell {
		a.argv = nil
	}
	for _, entry := range a.setup.Env {
		if name, value, _ := strings.Cut(entry, "="); read[name] {
			a.extra.Env[name] = value
		}
	}
	for _, grant := range a.setup.Grants {
		if _, err := a.vault.Add(grant); err != nil {
			return err
		}
		a.bound = append(a.bound, grant.String())
	}
	for _, line := range a.setup.Notes {
		if !a.Policy.Quiet {
			a.Notify(line)
		}
	}
	layer := policy.HarnessLayer(a.setup)
	for _, path := range a.setup.Hide {
		layer.Files.Hide = append(layer.Files.Hide, policy.Path(path))
	}
	widened, err := a.Policy.Over(layer)
	if err != nil {
		return err
	}
	a.Policy = widened
	a.warnOfKeys(profile)
	return nil
}

// warnOfKeys says where the user's own settings undo what a profile does for a key.
func (a *access) warnOfKeys(profile *harness.Profile) {
	for _, name := range a.setup.Plain {
		host, _ := hostrule.ParseHost(name) // the profile has checked it
		if addr, _ := a.Policy.Network.Pinned(host); !addr.IsLoopback() {
			a.Notify(fmt.Sprintf("%s gets a placeholder and not your key, which goes over plain HTTP only to loopback; use https://, or --resolve %[1]s=127.0.0.1 if it is on this machine", name))
		}
	}
	bound := map[string]bool{}
	for _, b := range a.Policy.Secrets {
		bound[b.Name] = true
		if slices.ContainsFunc(a.setup.Grants, func(g secret.Grant) bool { return g.Name == b.Name && g.Host == b.Host }) {
			a.Notify(fmt.Sprintf("--secret %s puts that key in on every path of that host; the profile of %s alone keeps it to the paths that are needed", b, profile.Name))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(profile.Keys)) {
		for _, name := range profile.Keys[key].Variables {
			if value, _ := a.Policy.Passes(name, a.Host.Getenv); value != "" && a.extra.Env[name] == "" && !bound[name] {
				bound[name] = true
				a.vault.Know(value)
				a.Notify(fmt.Sprintf("--env gives the box the real %s, since %s does not log in with it in this run", name, profile.Name))
			}
		}
	}
}

// loginClient is how the supervisor reaches a provider to refresh a login. It
// needs no allow rule, as nothing that it sends is the box's, but obeys the rest
// of what the user has said about the network.
func (a *access) loginClient() *http.Client {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(a.roots)
	rules := a.Policy.Rules()
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig:   &tls.Config{RootCAs: roots},
		DisableKeepAlives: true,
		Proxy: func(req *http.Request) (*url.URL, error) {
			target, err := hostrule.ParseTarget(req.URL.Host, 443)
			if err != nil {
				return nil, err
			}
			allowed, err := rules.Widened(target.String(), nil)
			if err != nil || !allowed.Check(target).Allowed {
				return nil, fmt.Errorf("a deny rule covers %s", target)
			}
			if _, pinned := rules.Pinned(target.Host); pinned {
				return nil, nil
			}
			return http.ProxyFromEnvironment(req)
		},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if target, err := hostrule.ParseTarget(address, 0); err == nil {
				if addr, pinned := rules.Pinned(target.Host); pinned {
					address = netip.AddrPortFrom(addr, target.Port).String()
				}
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
}
