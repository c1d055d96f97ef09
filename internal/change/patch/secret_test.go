package patch

import (
	"strconv"
	"strings"
	"testing"
)

func TestSecretIn(t *testing.T) {
	filler := strings.Repeat("Ab1", 14)
	for line, want := range map[string]bool{
		"id = AKIA" + strings.Repeat("X", 16):           true,
		`gh("ghp_` + filler + `")`:                      true,
		"sk-ant-" + filler:                              true,
		"-----BEGIN OPENSSH " + "PRIVATE KEY-----":      true,
		`  "apiKey": "` + filler + `",`:                 true,
		"DB_PASSWORD=" + filler:                         true,
		"postgres://app:" + filler + "@db.example.test": true,
		"-----BEGIN CERTIFICATE-----":                   false,
		"task-" + filler:                                false,
		"token = parseTheBase64Token(x)":                false,
		`"integrity": "sha512-` + filler + `"`:          false,
		"postgres://app:${PASSWORD}@db.example.test":    false,
		"https://example.test:8443/a/long/path@v1":      false,
	} {
		if got := secretIn(line); (got != "") != want {
			t.Errorf("secretIn(%q) = %q", line, got)
		}
	}
}

func FuzzQuote(f *testing.F) {
	f.Add("a b\n\"\\\xff\x1bé")
	f.Fuzz(func(t *testing.T, path string) {
		secretIn(path)
		quoted := Quote(path)
		if strings.ContainsFunc(quoted, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("%q is not plain ASCII", quoted)
		}
		if back, _ := strconv.Unquote(quoted); quoted != path && back != path {
			t.Errorf("%s reads back as %q", quoted, back)
		}
	})
}
