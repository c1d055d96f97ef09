package agent

import (
	"cmp"
	"fmt"
	"strings"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/provider"
	"cordon/internal/text"
)

// unknownContext is taken for a model that cordon does not know. If it is too
// large, the server says so, and that too leads to compaction.
const unknownContext = 128_000

// model is a provider's client, and what the operator or cordon knows of its model.
type model struct {
	*provider.Client
	info      provider.ModelInfo
	priced    bool
	maxOutput int
	// flaggedURL is the --base-url of an earlier command, if that still holds.
	flaggedURL string
}

// urlToKeep is the base URL that --continue could find nowhere else. One with a
// query is not kept, since that may hold a credential.
func (m *model) urlToKeep(flag policy.BaseURL) string {
	if strings.Contains(string(flag), "?") {
		return ""
	}
	return cmp.Or(string(flag), m.flaggedURL)
}

// chooseModel keeps a conversation that goes on with its server and model, unless
// flags name others: what was meant for a local server must not stray to a provider.
func (c Config) chooseModel() (*model, error) {
	keys := c.Box.Policy.Config.Agent
	if !c.Continue || c.Flags.Provider != "" || c.Flags.BaseURL != "" {
		return newModel(c.Box, keys)
	}
	_, h, err := lastConversation(c.Box)
	if err != nil {
		return nil, err
	}
	was := h.server
	if keys.Provider != "" && string(keys.Provider) != was.Provider {
		keys.BaseURL = "" // it is the other provider's
	}
	keys.Provider, keys.BaseURL = policy.ProviderName(was.Provider), cmp.Or(policy.BaseURL(was.BaseURL), keys.BaseURL)
	keys.Model = cmp.Or(c.Flags.Model, was.Model)
	m, err := newModel(c.Box, keys)
	if err != nil {
		return nil, fmt.Errorf("the conversation was with %s at %s: %w", text.Escape(was.Model), text.Escape(was.Host), err)
	}
	if m.Official() && m.Host() != was.Host {
		m.Close()
		return nil, fault.Usage("the conversation was with %s, and would now go to %s", text.Escape(was.Host), m.Host()).
			Hint("name the server with --base-url, or move there with --provider %s", was.Provider)
	}
	m.flaggedURL = was.BaseURL
	return m, nil
}

func newModel(b *box.Box, keys policy.AgentKeys) (*model, error) {
	p := b.Policy
	config := provider.Config{
		Kind: provider.Kind(keys.Provider), Model: keys.Model, BaseURL: string(keys.BaseURL),
		Lookup: b.Secret, Getenv: b.Host.Getenv, UpstreamCAs: p.UpstreamCAs,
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
