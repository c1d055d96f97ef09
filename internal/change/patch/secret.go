package patch

import (
	"strings"

	"cordon/internal/secret"
)

// maxSecretNotes bounds the warnings about one file.
const maxSecretNotes = 3

// secretIn returns what kind of secret a line seems to hold, or "".
func secretIn(line string) string {
	if len(line) < 16 {
		return ""
	}
	if strings.Contains(line, "-----BEGIN ") && strings.Contains(line, "PRIVATE KEY") {
		return "a private key"
	}
	for start := 0; start < len(line); start++ {
		word := line[start : start+tokenLength(line[start:])]
		if start += len(word); len(word) < 16 {
			continue
		}
		if kind := secret.TokenKind(word); kind != "" {
			return kind
		}
		if assigned(line[:start-len(word)]) && strings.ContainsAny(word, "0123456789") && strings.Trim(word, "0123456789-_") != "" {
			return "a value named as a key, token or password"
		}
	}
	if passwordInURL(line) {
		return "a password in a URL"
	}
	return ""
}

func tokenLength(s string) int {
	for i, c := range []byte(s) {
		if letter := c | 0x20; (letter < 'a' || letter > 'z') && (c < '0' || c > '9') && c != '_' && c != '-' {
			return i
		}
	}
	return len(s)
}

// assigned reports whether before ends like `api_key = "` or `PASSWORD=`.
func assigned(before string) bool {
	before = strings.ToLower(before[max(0, len(before)-40):])
	name := strings.TrimRight(before, `"' :=>`)
	operator := before[len(name):]
	if !strings.ContainsAny(operator, ":=") || strings.HasSuffix(operator, "= ") { // unquoted, that is code
		return false
	}
	for _, suffix := range []string{"secret", "token", "password", "passwd", "apikey", "api_key", "api-key", "access_key", "secret_key"} {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	return false
}

func passwordInURL(line string) bool {
	for _, rest := range strings.Split(line, "://")[1:] {
		user, _, found := strings.Cut(rest, "@")
		_, password, _ := strings.Cut(user, ":")
		if found && len(password) >= 8 && !strings.ContainsAny(user, "/ \"'${<%") && !strings.EqualFold(password, "password") {
			return true
		}
	}
	return false
}
