package provider

import (
	"strings"

	"cordon/internal/fault"
)

// Kind is a protocol.
type Kind string

// The protocols.
const (
	Anthropic Kind = "anthropic"
	OpenAI    Kind = "openai"
)

// ParseKind reads the value of --provider.
func ParseKind(name string) (Kind, error) {
	if k := Kind(strings.ToLower(name)); k == Anthropic || k == OpenAI {
		return k, nil
	}
	return "", fault.Usage("%q is not a provider", name).
		Hint("Use anthropic, or openai, which also serves for local servers.")
}

// KeyName is the secret, or else the variable, that holds the provider's key.
func (k Kind) KeyName() string { return strings.ToUpper(string(k)) + "_API_KEY" }
