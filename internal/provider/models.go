package provider

import "strings"

// ModelInfo is what a provider publishes about a model.
type ModelInfo struct {
	// Context is how many tokens a request may hold, and MaxOutput an answer.
	Context, MaxOutput int
	// List prices, in US dollars for a million tokens.
	Input, Output, CacheRead, CacheWrite float64
}

// Cost is the list price of u in US dollars.
func (m ModelInfo) Cost(u Usage) float64 {
	return (float64(u.Input)*m.Input + float64(u.Output)*m.Output +
		float64(u.CacheRead)*m.CacheRead + float64(u.CacheWrite)*m.CacheWrite) / 1e6
}

// Lookup finds a model by its exact name, or a dated one of a model whose
// snapshots all cost the same. Any other model is unknown, however like a
// known one its name is. So is one whose price rises with the prompt's length.
func Lookup(model string) (info ModelInfo, known bool) {
	switch undated(model) {
	case "claude-fable-5-1":
		return ModelInfo{1_000_000, 128_000, 10, 50, 0.25, 12.5}, true
	case "claude-fable-5":
		return ModelInfo{1_000_000, 128_000, 10, 50, 1, 12.5}, true
	case "claude-opus-5-6", "claude-opus-5-5":
		return ModelInfo{1_000_000, 128_000, 4, 20, 0.2, 5}, true
	case "claude-opus-5", "claude-opus-4-8", "claude-opus-4-7", "claude-opus-4-6":
		return ModelInfo{1_000_000, 128_000, 5, 25, 0.5, 6.25}, true
	case "claude-opus-4-5":
		return ModelInfo{200_000, 64_000, 5, 25, 0.5, 6.25}, true
	case "claude-sonnet-5-5":
		return ModelInfo{1_000_000, 128_000, 2, 10, 0.1, 2.5}, true
	case "claude-sonnet-5":
		return ModelInfo{1_000_000, 128_000, 2, 10, 0.2, 2.5}, true
	case "claude-sonnet-4-6":
		return ModelInfo{1_000_000, 128_000, 3, 15, 0.3, 3.75}, true
	case "claude-sonnet-4-5":
		return ModelInfo{200_000, 64_000, 3, 15, 0.3, 3.75}, true
	case "claude-haiku-4-5":
		return ModelInfo{200_000, 64_000, 1, 5, 0.1, 1.25}, true
	case "gpt-5.4-mini":
		return ModelInfo{272_000, 128_000, 0.75, 4.5, 0.075, 0.75}, true
	case "gpt-5.4-nano":
		return ModelInfo{272_000, 128_000, 0.2, 1.25, 0.02, 0.2}, true
	case "gpt-5.2":
		return ModelInfo{272_000, 128_000, 1.75, 14, 0.175, 1.75}, true
	case "gpt-5.1", "gpt-5":
		return ModelInfo{272_000, 128_000, 1.25, 10, 0.125, 1.25}, true
	case "gpt-5-mini":
		return ModelInfo{272_000, 128_000, 0.25, 2, 0.025, 0.25}, true
	case "gpt-4.1":
		return ModelInfo{1_047_576, 32_768, 2, 8, 0.5, 2}, true
	case "gpt-4.1-mini":
		return ModelInfo{1_047_576, 32_768, 0.4, 1.6, 0.1, 0.4}, true
	}
	return ModelInfo{}, false
}

// undated removes a snapshot's date, which each provider writes in its own way.
func undated(model string) string {
	for _, shape := range []string{"-00000000", "-0000-00-00"} {
		at := len(model) - len(shape)
		if at > 0 && strings.Map(zeroDigit, model[at:]) == shape {
			return model[:at]
		}
	}
	return model
}

func zeroDigit(r rune) rune {
	if '0' <= r && r <= '9' {
		return '0'
	}
	return r
}
