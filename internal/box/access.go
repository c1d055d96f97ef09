package box

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cordon/internal/egress"
	"cordon/internal/fault"
	"cordon/internal/harness"
	"cordon/internal/hostrule"
	"cordon/internal/inside"
	"cordon/internal/policy"
	"cordon/internal/secret"
	"cordon/internal/sshagent"
	"cordon/internal/sys"
	"cordon/internal/truststore"
	"cordon/internal/view"
)

// access is what one run may use outside its box, and what the box is given in
// order to use it.
type access struct {
	*Box
	argv      []string
	vault     *secret.Vault
	authority *egress.Authority
	roots     []byte
	extra     view.Extra
	proxy     proxy
	harness   string
	setup     *harness.Setup // nil without a harness
	bound     []string       // each grant, without its value
	ops       inside.Ops     // what a Session adds to the box's own
	above     *gateway       // of the box that this one is an annex of
	// lookup returns a secret's value.
	lookup func(name string) (string, error)
}

// newAccess reads the secrets and the harness's settings that a run needs. It
// replaces the box's policy with one that has the harness's additions.
func (b *Box) newAccess(argv []string, lookup func(string) (string, error), record func(secret.Use) error) (*access, error) {
	a := &access{
		Box: b, argv: argv, vault: secret.NewVault(record), lookup: remembering(lookup),
		extra: view.Extra{Files: map[string][]byte{}, Env: map[string]string{}, Sockets: len(b.Policy.HostSockets)},
	}
	if err := a.learnRedacted(); err != nil {
		return nil, err
	}
	if b.Uncontained() { // it has the user's own logins and roots, and no profile may switch a harness's sandbox off
		return a, a.checkApprovals()
	}
	var err error
	if a.roots, err = truststore.ReadRoots(b.Policy.UpstreamCAs); err != nil {
		return nil, err
	}
	for _, step := range []func() error{a.useHarness, a.checkApprovals, a.bindSecrets, a.exposeSecrets, a.trust, a.lendSSH, a.placeProxy, a.keepKeysHere} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	a.warnOfLoopback()
	return a, nil
}

// warnOfLoopback tells a user who has named loopback, as if it were the host's,
// which flag leads there.
func (a *access) warnOfLoopback() {
	places, _, _ := a.Policy.Network.Describe()
	for _, b := range a.Policy.Secrets {
		places = append(places, b.Place())
	}
	for _, place := range slices.Compact(slices.Sorted(slices.Values(places))) {
		if line := LoopbackAdvice(place, a.Policy.HostPorts); line != "" {
			a.Notify(line)
		}
	}
}

// LoopbackAdvice returns what to tell a user whose rule names the loopback, or
// "" if it does not, or if that port of the host's is among those forwarded.
func LoopbackAdvice(place string, hostPorts []policy.Port) string {
	place = strings.TrimSuffix(place, ":*")
	t, err := hostrule.ParseTarget(place, 1)
	if addr, _ := t.Host.Addr(); err != nil || !addr.IsLoopback() && t.Host.String() != "localhost" {
		return ""
	}
	port, forwarded := "PORT", len(hostPorts) > 0
	if _, err := hostrule.ParseTarget(place, 0); err == nil {
		port, forwarded = strconv.Itoa(int(t.Port)), slices.Contains(hostPorts, policy.Port(t.Port))
	}
	if forwarded {
		return ""
	}
	return "in the box, " + place + " is the box's own loopback; for a service on the host's, add --host-port " + port
}

// Secret returns a secret's value, and tells the user if that takes long.
func (b *Box) Secret(name string) (string, error) {
	if b.secrets != nil {
		return b.secrets(name)
	}
	unlessAsking := func(line string) {
		if !sys.EchoOff(int(os.Stderr.Fd())) {
			b.Notify(line)
		}
	}
	defer sayIfSlow(unlessAsking, "waiting for the secret "+name+", whose keyring or password manager may be locked")()
	return secret.NewStore(b.Host.Config).Lookup(name)
}

// RememberSecrets has the box, and later copies of it, read each secret once. It
// is for a caller that needs the values before it brings the box up.
func (b *Box) RememberSecrets() {
	reader := *b
	b.secrets = remembering(reader.Secret)
}

// remembering asks for each name once, since asking may run a password manager.
func remembering(lookup func(string) (string, error)) func(string) (string, error) {
	var mu sync.Mutex
	known := map[string]string{}
	return func(name string) (value string, err error) {
		mu.Lock()
		defer mu.Unlock()
		if value = known[name]; value == "" {
			value, err = lookup(name)
			known[name] = value
		}
		return value, err
	}
}

// learnRedacted reads the secrets that the user wants out of all that is written down.
func (a *access) learnRedacted() error {
	for _, name := range a.Policy.Config.Secrets.Redact {
		value, err := a.lookup(string(name))
		if err != nil {
			return fmt.Errorf("secrets.redact: %w", err)
		}
		if a.vault.KnowLines(value); a.vault.Redact(value) == value {
			return fault.Usage("secrets.redact: %s is too short to be told from other text", name).Hint("take it off the list, or give it a value of 8 bytes or more")
		}
	}
	return nil
}

func (a *access) bindSecrets() error {
	for _, binding := range a.Policy.Secrets {
		value, err := a.lookup(binding.Name)
		if err != nil {
			return err
		}
		if a.extra.Env[binding.Name], err = a.vault.Bind(binding.Binding, value); err != nil {
			return err
		}
		a.bound = append(a.bound, binding.String())
		for _, line := range binding.Warnings(value, &a.Policy.Network) {
			a.Notify(line)
		}
	}
	return nil
}

func (a *access) exposeSecrets() error {
	for _, e := range a.Policy.Exposed {
		value, err := a.lookup(e.Name)
		if err != nil {
			return err
		}
		a.vault.Know(value)
		switch _, bound := a.extra.Env[e.Name]; {
		case e.Path != "":
			a.extra.Files[string(e.Path)] = []byte(value)
		case bound && a.extra.Env[e.Name] != value && a.setup != nil && slices.Contains(a.setup.Env, e.Name+"="+a.extra.Env[e.Name]):
			return fault.Usage("%s cannot be exposed: the profile of %s gives the box a placeholder for it", e.Name, a.harness).
				Hint("leave --expose out, or run without the profile: --harness none")
		case bound && a.extra.Env[e.Name] != value:
			return fault.Usage("%s is both bound to a host and exposed", e.Name).Hint("choose --secret or --expose")
		case strings.Contains(value, "\x00"):
			return fault.Usage("%s holds a NUL, which no variable can", e.Name).Hint("expose it as a file: --expose %s=PATH", e.Name)
		default:
			a.extra.Env[e.Name] = value
		}
	}
	return nil
}

// trust has the box's runtimes accept the run's own authority, if it needs one.
func (a *access) trust() (err error) {
	if a.authority, err = egress.NewAuthority(&a.Policy.Network, a.vault, a.gatedHosts()...); err != nil {
		return err
	}
	store, err := truststore.Build(append(a.authority.PEM(), a.roots...), a.Host.Getenv)
	const javaOptions = "JAVA_TOOL_OPTIONS"
	if own, passed := a.Policy.Passes(javaOptions, a.Host.Getenv); passed && store.Env[javaOptions] != "" {
		store.Env[javaOptions] += " " + own
	}
	maps.Copy(a.extra.Files, store.Files)
	maps.Copy(a.extra.Env, store.Env)
	return err
}

// lendSSH gives the box the keys of the hosts that it may reach and, if asked,
// a way to the user's agent.
func (a *access) lendSSH() error {
	config := a.sshConfig(a.Policy.Rules)
	known, err := config.KnownLines()
	if len(known) > 0 {
		a.extra.Files[view.KnownHostsAt] = known
	}
	if !a.Policy.SSHAgent {
		if err != nil {
			a.Notify("the box gets no known_hosts: " + err.Error())
		}
		return nil
	}
	a.extra.Env["SSH_AUTH_SOCK"] = view.SocketAt(a.extra.Sockets)
	a.extra.Sockets++
	return errors.Join(err, config.Check())
}

func (a *access) sshConfig(rules func() *hostrule.List) sshagent.Config {
	return sshagent.Config{
		Socket: a.Host.Getenv("SSH_AUTH_SOCK"), KnownHosts: sshagent.KnownHostsFiles(a.Host.Home),
		Withheld: a.sealing().PublicKeys,
		Allowed:  func(t hostrule.Target) bool { return rules().Check(t).Allowed },
		Rules: func() []string {
			allow, _, _ := rules().Describe()
			return allow
		},
	}
}
