package provider

import (
	"errors"
	"maps"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
)

// quirks is how requests are fitted to a server.
type quirks struct {
	official         bool // the provider's own server
	completionTokens bool // max_completion_tokens, and not max_tokens
	swappedTokens    bool // and that was learnt from a refusal
	oldVersion       bool // of the Messages API; requests are the same in both
	swappedVersion   bool // and that was learnt from a refusal
	noUsage          bool // no stream_options
	noReasoning      bool // chat reasoning is not sent back
	// stale holds the signed blocks that the server no longer takes. The map is
	// replaced, never changed.
	stale map[Reasoning]bool
}

// learnt is what a client has found out about its server.
type learnt struct {
	url atomic.Pointer[url.URL]

	mu     sync.Mutex
	quirks quirks
}

func (l *learnt) get() quirks {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.quirks
}

// adapt reports whether f refuses a part of r, sent with the quirks used, that
// the next request will do without.
func (l *learnt) adapt(k Kind, used quirks, r Request, f *failure) bool {
	if !errors.Is(f.kind, ErrRejected) {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	q, words := &l.quirks, strings.ToLower(f.message)
	unwanted := holds(words, "unsupported", "not supported", "unknown", "unrecognized", "not permitted", "not allowed", "unexpected")
	switch {
	case k == Anthropic && !used.swappedVersion && holds(words, "anthropic-version", "anthropic_version"):
		q.swappedVersion, q.oldVersion = true, !used.oldVersion
	case k == Anthropic:
		return holds(words, "thinking") && holds(words, "signature", "invalid `data`", "cannot be modified") && q.retire(r, used)
	case !unwanted:
		return false
	case !used.noUsage && holds(words, "stream_options", "include_usage"):
		q.noUsage = true
	case !used.swappedTokens && r.MaxTokens > 0 && holds(words, "max_tokens", "max_completion_tokens"):
		q.swappedTokens, q.completionTokens = true, !used.completionTokens
	case !used.noReasoning && holds(words, "reasoning_content", "'reasoning'", `"reasoning"`, ".reasoning"):
		q.noReasoning = true
	default:
		return false
	}
	return true
}

// retire gives up all of r's signed blocks, and reports whether any had been
// sent. A signature covers the conversation before it, so compaction or a new
// system prompt voids it and every later one. They stay out from then on, since
// the blocks yet to come are signed over a conversation without them.
func (q *quirks) retire(r Request, used quirks) (sent bool) {
	stale := map[Reasoning]bool{}
	maps.Copy(stale, q.stale)
	for _, m := range r.Messages {
		for _, b := range m.Blocks {
			if b.Reasoning != nil && b.Reasoning.Provider == Anthropic {
				sent, stale[*b.Reasoning] = sent || !used.stale[*b.Reasoning], true
			}
		}
	}
	q.stale = stale
	return sent
}
