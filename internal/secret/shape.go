package secret

import (
	"bytes"
	"strings"
)

// minToken is the length of the shortest token in tokenShapes.
const minToken = 16

// tokenShapes lists credentials by how they start, and the least number of
// token characters that follow.
var tokenShapes = [...]struct {
	prefix string
	length int
	what   string
}{
	{"AKIA", 16, "an AWS access key"},
	{"ASIA", 16, "an AWS access key"},
	{"ghp_", 30, "a GitHub token"},
	{"gho_", 30, "a GitHub token"},
	{"ghr_", 30, "a GitHub token"},
	{"ghs_", 30, "a GitHub token"},
	{"ghu_", 30, "a GitHub token"},
	{"github_pat_", 30, "a GitHub token"},
	{"glpat-", 20, "a GitLab token"},
	{"sk-ant-", 20, "an Anthropic key"},
	{"sk-", 32, "an OpenAI key"},
	{"AIza", 35, "a Google API key"},
	{"GOCSPX-", 20, "a Google client secret"},
	{"xoxb-", 20, "a Slack token"},
	{"xoxp-", 20, "a Slack token"},
	{"xapp-", 20, "a Slack token"},
	{"sk_live_", 20, "a Stripe key"},
	{"rk_live_", 20, "a Stripe key"},
	{"npm_", 36, "an npm token"},
	{"pypi-", 50, "a PyPI token"},
	{"hf_", 34, "a Hugging Face token"},
	{"eyJhbGci", 8, "a JSON web token"},
	{"eyJ0eXAi", 8, "a JSON web token"},
}

// TokenKind says what credential a word of letters, digits, hyphens and
// underscores has the shape of, as in "a GitHub token", or is empty.
func TokenKind(word string) string {
	for i := range tokenShapes {
		if s := &tokenShapes[i]; len(word) >= len(s.prefix)+s.length && strings.HasPrefix(word, s.prefix) {
			return s.what
		}
	}
	return ""
}

func isToken(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' || c == '-' }

// skip returns the first offset from i that holds neither a token character
// nor one of also.
func skip(text []byte, i int, also string) int {
	for i < len(text) && (isToken(text[i]) || also != "" && strings.IndexByte(also, text[i]) >= 0) {
		i++
	}
	return i
}

// appendShapes adds the spans of text that look like credentials. resume is
// the last offset up to limit from which a new scan would find the same, and
// is never past the start of a private key that has not ended.
func appendShapes(spans []span, text []byte, limit int) (_ []span, resume int) {
	for i := 0; ; {
		if i <= limit {
			resume = i
		}
		if i == len(text) {
			return spans, resume
		}
		start, end := i, i
		i = skip(text, i, "")
		switch word := text[start:i]; {
		case len(word) == 0:
			if i++; text[start] == ':' && bytes.HasPrefix(text[i:], []byte("//")) {
				start, end = urlPassword(text, i+2)
			}
		case bytes.HasSuffix(word, []byte("-----BEGIN")):
			start = i - len("-----BEGIN")
			var closed bool
			if end, closed = privateKey(text, start); !closed {
				limit = resume
			}
		case len(word) >= minToken && TokenKind(string(word[:min(len(word), 64)])) != "":
			if end = i; word[0] == 'e' { // a JSON web token has two more parts
				end = start + len(bytes.TrimRight(text[start:skip(text, i, ".")], "."))
			}
		case i < len(text) && text[i] == ' ' && isScheme(word):
			start, end = i+1, skip(text, i+1, ".~+/=")
			if !isCredential(text[start:end]) {
				end = start
			}
		}
		if end > start {
			spans, i = append(spans, span{start, end, redacted}), end
		}
	}
}

func isScheme(word []byte) bool {
	return bytes.EqualFold(word, []byte("Bearer")) || bytes.EqualFold(word, []byte("Basic"))
}

// isCredential tells what follows an HTTP scheme from a long word of prose.
func isCredential(word []byte) bool {
	return len(word) >= minToken && bytes.ContainsFunc(word[1:], func(r rune) bool { return '0' <= r && r <= 'Z' })
}

// urlPassword returns the password in the authority that starts at i.
func urlPassword(text []byte, i int) (start, end int) {
	authority := text[i:skip(text, i, ".~%!$&*+,;=:@")]
	colon, at := bytes.IndexByte(authority, ':'), bytes.LastIndexByte(authority, '@')
	if colon < 0 || at < colon {
		return i, i
	}
	return i + colon + 1, i + at
}

// privateKey returns the end of the PEM block at start, or start if the block
// is no private key. One that is not closed takes in up to maxShape bytes.
func privateKey(text []byte, start int) (end int, closed bool) {
	const dashes, maxLabel = "-----", 64
	block := text[start:min(len(text), start+maxShape)]
	label, body, ok := bytes.Cut(block[len(dashes):min(len(block), maxLabel)], []byte(dashes))
	if !ok || !bytes.Contains(label, []byte("PRIVATE KEY")) || bytes.Contains(label, []byte("\n")) {
		return start, true
	}
	body = block[min(len(block), maxLabel)-len(body):]
	footer := dashes + "END" + string(label[len("BEGIN"):]) + dashes
	if i := bytes.Index(body, []byte(footer)); i >= 0 {
		return start + len(block) - len(body) + i + len(footer), true
	}
	return start + len(block), len(block) == maxShape
}
