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
		Hint("use anthropic, or openai, which also serves for local servers")
}

// KeyName is the secret, or else the variable, that holds the provider's key.
func (k Kind) KeyName() string { return strings.ToUpper(string(k)) + "_API_KEY" }

func (k Kind) urlVariable() string { return strings.ToUpper(string(k)) + "_BASE_URL" }

// host is the provider's own server.
func (k Kind) host() string { return "api." + string(k) + ".com" }

func (k Kind) other() Kind {
	if k == OpenAI {
		return Anthropic
	}
	return OpenAI
}

func (k Kind) defaultModel() string {
	if k == OpenAI {
		return "gpt-5.2"
	}
	return "claude-sonnet-5-5"
}

// made reports whether a key has a shape that only this provider gives out.
func (k Kind) made(key string) bool {
	if k == OpenAI {
		return strings.HasPrefix(key, "sk-proj-") || strings.HasPrefix(key, "sk-svcacct-")
	}
	return strings.HasPrefix(key, "sk-ant-")
}
