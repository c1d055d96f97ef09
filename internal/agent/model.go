package agent

import (
	"cmp"
	"encoding/json"
	"strings"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/provider"
	"cordon/internal/secret"
)

// unknownContext is taken for a model that cordon does not know. If it is too
// large, the server says so, and that too leads to compaction.
const unknownContext = 128_000

// shortestReal is the length below which a key is taken for the word that a local
// server wants in its place, such as "ollama", which may be part of anything.
const shortestReal = 12

// model is a provider's client, and what the operator or cordon knows of its model.
type model struct {
	*provider.Client
	info      provider.ModelInfo
	priced    bool
	maxOutput int
}

func newModel(b *box.Box) (*model, error) {
	p, keys := b.Policy, b.Policy.Config.Agent
	config := provider.Config{
		Kind: provider.Kind(keys.Provider), Model: keys.Model, BaseURL: string(keys.BaseURL),
		Lookup: secret.NewStore(b.Host.Config).Lookup, Getenv: b.Host.Getenv, UpstreamCAs: p.UpstreamCAs,
	}
	for _, binding := range p.Secrets {
		config.Bindings = append(config.Bindings, binding.Binding)
	}
	client, err := provider.New(config)
	if err != nil {
		return nil, err
	}
	m := &model{Client: client, maxOutput: int(keys.MaxOutput)}
	m.info, m.priced = provider.Lookup(client.Model())
	m.info.Context = cmp.Or(int(keys.Context), m.info.Context, unknownContext)
	if dollars, ok := keys.Prices.PerMillion(); ok {
		m.info.Input, m.info.Output, m.info.CacheRead, m.info.CacheWrite, m.priced = dollars[0], dollars[1], dollars[2], dollars[3], true
	}
	if keys.MaxCost > 0 && !m.priced {
		client.Close()
		return nil, fault.Usage("a budget of money cannot be kept, since the prices of %s are not known", client.Model()).
			Hint("give dollars for a million tokens of input and output, as --prices 3,15, or use --max-tokens")
	}
	return m, nil
}

func (m *model) usage(u provider.Usage) journal.Usage {
	return journal.Usage{Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Estimated: u.Estimated, USD: m.info.Cost(u)}
}

// isKey reports whether a value is the key, or holds it.
func (m *model) isKey(value string) bool {
	key := m.Key()
	return key != "" && value == key || len(key) >= shortestReal && strings.Contains(value, key)
}

// keyIn reports whether any string of a call's arguments holds a real key.
func (m *model) keyIn(arguments string) bool {
	d := json.NewDecoder(strings.NewReader(arguments))
	d.UseNumber() // so that only what no tool would take ends the search
	for {
		token, err := d.Token()
		if err != nil {
			return false
		}
		if s, ok := token.(string); ok && len(s) >= shortestReal && m.isKey(s) {
			return true
		}
	}
}

// refuseKeyIn refuses a policy that would hand the box the provider's key.
func (m *model) refuseKeyIn(b *box.Box) error {
	refuse := func(how, name string) error {
		return fault.Usage("%s %s would put the provider's key in the box", how, name).
			Hint("leave it out: the agent uses the key from outside. For a program in the box, use --secret %s@HOST", name)
	}
	for _, v := range b.Policy.Env {
		if value, _ := b.Policy.Passes(v.Name(), b.Host.Getenv); m.isKey(value) {
			return refuse("--env", v.Name())
		}
	}
	for _, e := range b.Policy.Exposed {
		// The box reports a value that cannot be read.
		if value, _ := secret.NewStore(b.Host.Config).Lookup(e.Name); m.isKey(value) {
			return refuse("--expose", e.Name)
		}
	}
	return nil
}
