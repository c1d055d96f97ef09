package agent

import (
	"encoding"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"cordon/internal/fault"
	"cordon/internal/policy"
)

// BindFlags adds the flags that set keys of the [agent] table.
func BindFlags(f *pflag.FlagSet, keys *policy.AgentKeys) {
	bind := func(value encoding.TextUnmarshaler, name, usage string) {
		f.Func(name, usage, func(s string) error { return value.UnmarshalText([]byte(s)) })
	}
	bind(&keys.Provider, "provider", "the provider's `NAME`: anthropic, or openai, which also serves for local servers")
	f.StringVar(&keys.Model, "model", "", "the model's `NAME`")
	// The flag library would repeat a bad value, and this one may hold a password.
	f.StringVar((*string)(&keys.BaseURL), "base-url", "", "the `URL` of the provider's API")
	bind(&keys.MaxTurns, "max-turns", "stop after `N` replies to one prompt (default 200)")
	bind(&keys.MaxTokens, "max-tokens", "stop after `N` tokens, as 500k")
	bind(&keys.MaxCost, "max-cost", "stop after this many `DOLLARS`")
	bind(&keys.Prices, "prices", "dollars for a million tokens, as `INPUT,OUTPUT`")
	bind(&keys.Context, "context", "the model's context window, `N` tokens")
}

// CheckFlags checks what BindFlags has left unchecked.
func CheckFlags(keys *policy.AgentKeys) error {
	if keys.BaseURL == "" {
		return nil
	}
	if err := keys.BaseURL.UnmarshalText([]byte(keys.BaseURL)); err != nil {
		return fault.Usage("--base-url: %w", err)
	}
	return nil
}

// IsCommand reports whether a command line is that of `cordon agent`. Such a
// command is not started in a box, where it would have no key: its loop runs here.
func IsCommand(argv []string) bool {
	return len(argv) >= 2 && filepath.Base(argv[0]) == "cordon" && argv[1] == "agent"
}

// Command is `cordon agent` as the harness of another command, which chooses the box.
type Command struct {
	Keys policy.AgentKeys
	// Prompt, if any, goes before the brief.
	Prompt string
}

// ParseCommand reads a command line for which IsCommand is true.
func ParseCommand(argv []string) (c Command, err error) {
	f := pflag.NewFlagSet("cordon agent", pflag.ContinueOnError)
	f.SetOutput(io.Discard)
	BindFlags(f, &c.Keys)
	f.StringVarP(&c.Prompt, "prompt", "p", "", "")
	// These change only what is printed, and the caller reads none of that.
	f.Bool("json", false, "")
	f.BoolP("quiet", "q", false, "")
	if err := f.Parse(argv[2:]); err != nil {
		return c, fault.Usage("cordon agent, as a harness: %w", err).
			Hint("here it takes the flags for its model and its budget; the box is the outer command's to choose")
	}
	if c.Prompt == "-" {
		c.Prompt = ""
	}
	c.Prompt = strings.TrimSpace(strings.Join(append([]string{c.Prompt}, f.Args()...), " "))
	return c, CheckFlags(&c.Keys)
}
