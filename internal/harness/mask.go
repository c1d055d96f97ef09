package harness

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"cordon/internal/secret"
)

// masked is what the redactor leaves, too.
const masked = "[redacted]"

// masker is the second line of defence. Keep leaves out the settings that are
// meant for credentials, but people also put them in commands and URLs.
type masker struct {
	redactor *secret.Vault
	masked   int
}

func newMasker(known map[string]string) *masker {
	m := &masker{redactor: secret.NewVault(nil)}
	for value := range known {
		m.redactor.Know(value)
	}
	return m
}

// value returns a masked copy.
func (m *masker) value(value any) any {
	switch value := value.(type) {
	case string:
		return m.text(value)
	case []any:
		items, flag := make([]any, len(value)), ""
		for i, item := range value {
			s, isText := item.(string)
			if items[i] = m.value(item); isText && credentialFlag(flag) && literal(s) {
				items[i] = masked
				m.masked++
			}
			flag = s
		}
		return items
	case map[string]any:
		table := make(map[string]any, len(value))
		for key, item := range value {
			if s, _ := item.(string); key == "bearer_token" && s != "" { // Codex has one among its features, which are kept whole
				item = masked
				m.masked++
			}
			table[m.text(key)] = m.value(item)
		}
		return table
	}
	return value
}

// text masks a string that may be a line of shell or a URL.
func (m *masker) text(s string) string {
	words, before := strings.Split(m.redactor.Redact(s), " "), ""
	for i, word := range words {
		value := strings.Trim(word, `"'()`)
		switch name, assigned, isAssignment := strings.Cut(value, "="); {
		case strings.Contains(value, "://"):
			words[i] = maskURL(word)
		case isAssignment && credentialName(name) && literal(strings.Trim(assigned, `"'`)):
			words[i] = strings.Replace(word, "="+assigned, "="+strings.Replace(assigned, strings.Trim(assigned, `"'`), masked, 1), 1)
		case (credentialFlag(before) || credentialHeader(before) && hasDigit(value)) && literal(value):
			words[i] = strings.Replace(word, value, masked, 1)
		}
		before = value
	}
	out := strings.Join(words, " ")
	if out != s {
		m.masked++
	}
	return out
}

// maskTokens masks the words that are surely credentials. It is for prose and
// scripts, which the guesses that suit a setting would damage.
func maskTokens(text []byte) []byte {
	for word := range bytes.FieldsFuncSeq(text, func(c rune) bool { return c != '_' && c != '-' && !unicode.IsLetter(c) && !unicode.IsDigit(c) }) {
		if s := string(word); secret.TokenKind(s) != "" && hasDigit(s) {
			text = bytes.ReplaceAll(text, word, []byte(masked))
		}
	}
	return text
}

// maskURL masks the user, the parts of the path and the parameters that look
// like credentials.
func maskURL(word string) string {
	_, rest, _ := strings.Cut(word, "://")
	_, below, _ := strings.Cut(rest, "/")
	parts := strings.FieldsFunc(below, func(c rune) bool { return strings.ContainsRune(`/?&#"')`, c) })
	if _, query, found := strings.Cut(strings.TrimSuffix(rest, below), "?"); found {
		parts = append(parts, strings.Split(strings.Trim(query, `"')`), "&")...)
	}
	if user, _, found := strings.Cut(strings.TrimSuffix(rest, below), "@"); found {
		parts = append(parts, user)
	}
	for _, part := range parts {
		if name, value, found := strings.Cut(part, "="); found && credentialName(name) && literal(value) {
			word = strings.Replace(word, part, name+"="+masked, 1)
		} else if opaque(part) {
			word = strings.Replace(word, part, masked, 1)
		}
	}
	return word
}

// literal reports whether s is a value, and not a flag, a path, a pattern or a
// variable that stands where a value could.
func literal(s string) bool {
	return s != "" && s != masked && !strings.ContainsAny(s[:1], "-$/~.*{`")
}

func hasDigit(s string) bool { return strings.ContainsAny(s, "0123456789") }

// opaque reports whether s holds a long run of letters and digits mixed.
func opaque(s string) bool {
	runs := strings.FieldsFunc(s, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	return slices.ContainsFunc(runs, func(run string) bool {
		return len(run) >= 20 && hasDigit(run) && strings.ContainsFunc(run, unicode.IsLetter)
	})
}

// credentialName reports whether a variable, flag or header is named as one
// that holds a credential.
func credentialName(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{
		"key", "token", "secret", "secrets", "password", "passwd", "credential", "credentials", "auth", "authorization", "cookie",
	}, func(end string) bool { return strings.HasSuffix(name, end) })
}

func credentialFlag(word string) bool {
	return strings.HasPrefix(word, "-") && !strings.ContainsAny(word, "= ") && !strings.HasPrefix(word, "--no-") && credentialName(word)
}

func credentialHeader(word string) bool {
	name, ok := strings.CutSuffix(word, ":")
	return ok && credentialName(name)
}
