package policy

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/text"
)

// AgentKeys is the [agent] table. Whatever decides where the conversation and
// the key go, or what they are thought to cost, is the operator's alone.
type AgentKeys struct {
	Provider  ProviderName `toml:"provider" class:"operator" flag:"provider" digest:"-" doc:"The protocol of cordon agent: anthropic, or openai for chat completions." unset:"varies" see:"agent.md"`
	Model     string       `toml:"model" class:"operator" flag:"model" digest:"-" doc:"The model of cordon agent." unset:"varies" see:"agent.md"`
	BaseURL   BaseURL      `toml:"base_url" class:"operator" flag:"base-url" digest:"-" doc:"The http or https URL of the provider's API, if it is not at its usual address." unset:"the provider's"`
	Context   Allowance    `toml:"context" class:"operator" flag:"context" digest:"-" doc:"The model's context window, in tokens. The conversation is compacted as it nears this." unset:"the model's if known, else 128k"`
	MaxOutput Allowance    `toml:"max_output" class:"operator" digest:"-" doc:"The most tokens in one reply." unset:"by the model"`
	Prices    Prices       `toml:"prices" class:"operator" flag:"prices" digest:"-" doc:"Dollars for a million tokens, as INPUT,OUTPUT or INPUT,OUTPUT,CACHE_READ,CACHE_WRITE." unset:"the list prices, if known"`

	MaxTurns  Allowance `toml:"max_turns" class:"most" default:"200" flag:"max-turns" digest:"-" doc:"Stop after this many replies of the model to one prompt."`
	MaxTokens Allowance `toml:"max_tokens" class:"most" flag:"max-tokens" digest:"-" doc:"Stop when the agent has used this many tokens, read and written."`
	MaxCost   Dollars   `toml:"max_cost" class:"most" flag:"max-cost" digest:"-" doc:"Stop when the agent has cost this many dollars."`
}

// AgentWith returns the [agent] table as it is with more flags. The project's
// file and the machine's cap those as they do any others.
func (p *Policy) AgentWith(flags AgentKeys) (AgentKeys, error) {
	merged, err := Merge(p.project, p.home, append(slices.Clone(p.layers), Layer{Agent: flags, Dir: p.project})...)
	if err != nil {
		return AgentKeys{}, err
	}
	return merged.Config.Agent, nil
}

// ProviderName is the protocol that a model is spoken to in.
type ProviderName string

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *ProviderName) UnmarshalText(b []byte) error {
	name := strings.ToLower(string(b))
	if name != "anthropic" && name != "openai" {
		return fmt.Errorf("%q is not a provider: use anthropic, or openai for any server with chat completions", b)
	}
	*n = ProviderName(name)
	return nil
}

// BaseURL is the address of a provider's API.
type BaseURL string

// UnmarshalText implements encoding.TextUnmarshaler. Its errors leave the URL
// out, since that may hold a password.
func (s *BaseURL) UnmarshalText(b []byte) error {
	u, err := url.Parse(string(b))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return errors.New("a base URL is an http or https URL, such as http://localhost:11434/v1")
	case u.User != nil:
		return errors.New("a base URL has no user or password: store the key with `cordon secret set`")
	}
	*s = BaseURL(u.String())
	return nil
}

// Allowance is a positive number of turns or tokens.
type Allowance int64

// UnmarshalText reads numbers such as 50, 200k and 1.5M.
func (a *Allowance) UnmarshalText(b []byte) error {
	number, scale := strings.ToLower(strings.TrimSpace(string(b))), 1.0
	if rest, ok := strings.CutSuffix(number, "k"); ok {
		number, scale = rest, 1e3
	} else if rest, ok := strings.CutSuffix(number, "m"); ok {
		number, scale = rest, 1e6
	}
	value, ok := text.ParseDecimal(strings.ReplaceAll(number, "_", ""))
	value *= scale
	if !ok || value < 1 || value > 1e12 || math.Abs(value-math.Round(value)) > 1e-3 {
		return fmt.Errorf("%q is not a whole number from 1 up: write it as 50, 200k or 1.5M", b)
	}
	*a = Allowance(math.Round(value))
	return nil
}

// Dollars is a positive sum of money.
type Dollars float64

// UnmarshalText reads sums such as 5, 0.25 and $2.
func (d *Dollars) UnmarshalText(b []byte) error {
	value, ok := text.ParseDecimal(strings.TrimPrefix(strings.TrimSpace(string(b)), "$"))
	if !ok || value <= 0 || value > 1e9 {
		return fmt.Errorf("%q is not a sum of dollars: write it as 5 or 0.25", b)
	}
	*d = Dollars(value)
	return nil
}

// Prices is what a model costs, as two or four numbers with commas between.
type Prices string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Prices) UnmarshalText(b []byte) error {
	if _, ok := Prices(b).PerMillion(); !ok {
		return fmt.Errorf("%q is not a list of prices: write dollars for a million tokens as 3,15 or, with cache reads and writes, as 3,15,0.3,3.75", b)
	}
	*p = Prices(b)
	return nil
}

// PerMillion returns the dollars for input, output, cache reads and cache
// writes. Without prices of its own, the cache costs as much as other input.
func (p Prices) PerMillion() (dollars [4]float64, ok bool) {
	parts := strings.Split(string(p), ",")
	if len(parts) == 2 {
		parts = append(parts, parts[0], parts[0])
	}
	if len(parts) != len(dollars) {
		return dollars, false
	}
	for i, part := range parts {
		if dollars[i], ok = text.ParseDecimal(strings.TrimSpace(part)); !ok || dollars[i] > 1e6 {
			return dollars, false
		}
	}
	return dollars, true
}

func (d Dollars) String() string { return strconv.FormatFloat(float64(d), 'f', -1, 64) }
