package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestArgumentsAreChecked(t *testing.T) {
	type step struct {
		State string `json:"state" enum:"open,done"`
	}
	type args struct {
		Steps []step `json:"steps"`
		N     int    `json:"n,omitempty"`
	}
	plan := New("plan", "", nil, func(context.Context, args) (string, error) { return "", nil })
	for given, want := range map[string]string{
		`{"steps":[{"state":"done"}],"n":null}`: "<nil>",
		`{"steps":null}`:                        `"steps" is missing`,
		`{"steps":[null]}`:                      `"steps[0].state" is missing`,
		`{"steps":[{"state":"x"}]}`:             "one of open, done",
		`{"steps":[],"N":1}`:                    `no argument "N"; there are: n, steps`,
		`{"steps":[],"n":1.5}`:                  "of type integer",
		`{"steps":[],"n":-1}`:                   "negative",
	} {
		if _, err := plan.subject(nil, []byte(given)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", given, err, want)
		}
	}
}

func TestEdit(t *testing.T) {
	for _, c := range []struct{ content, old, new, want string }{
		{"a\r\nb\r\n", "a\nb", "x\ny", "x\r\ny\r\n"},
		{"\ufeffa\r\nb\r\n", "a", "x\ny", "\ufeffx\r\ny\r\nb\r\n"},
		{"a\nb\nc\r\nd\n", "c\nd", "x\ny", "a\nb\nx\r\ny\n"},
		{"caf\xe9 a!", "a!", "b", "caf\xe9 b"},
		{"caf\xe9", "caf\uFFFD", "b", "not UTF-8"},
		{"a a", "a", "b", "occurs 2 times"},
		{"a", "b", "c", "not in the file"},
		{"a", "", "c", "empty"},
	} {
		got, _, err := editArgs{Old: c.old, New: c.new}.apply(c.content)
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%q: got %q, %v", c, got, err)
		}
	}
}

func TestPagesCoverAFile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var content, want, got strings.Builder
	for n := 1; n <= 1000; n++ {
		line := strings.Repeat("é", random.IntN(300)) + "\n"
		content.WriteString(line)
		fmt.Fprintf(&want, "%d\t%s", n, line)
	}
	for next := 1; next > 0; {
		page, err := numbered(content.String(), next, 1+random.IntN(400))
		if err != nil || bound(page) != page {
			t.Fatalf("%d bytes, %v", len(page), err)
		}
		lines, more, _ := strings.Cut(page, "[cordon: the file has 1000 lines; go on with offset ")
		got.WriteString(lines)
		next = 0
		_, _ = fmt.Sscanf(more, "%d]", &next)
	}
	if got.String() != want.String() {
		t.Error("the pages are not the file")
	}
	if cut := bound("a" + content.String()); len(cut) > maxResult || !utf8.ValidString(cut) {
		t.Errorf("%d bytes", len(cut))
	}
}

func TestOneSpellingForTheRules(t *testing.T) {
	for given, want := range map[string]string{
		"HTTPS://Example.TEST.:0443#x":    "https://example.test/",
		"http://h:80/a/../%62/%2e%2e/c?q": "http://h/c?q",
		"http://[::1]:81/a%2Fb":           "http://[::1]:81/a%2Fb",
		"file:///etc/passwd":              "<nil>",
		"http://u:p@h/":                   "<nil>",
	} {
		if u, _ := normalURL(given); fmt.Sprint(u) != want {
			t.Errorf("%s: got %v, want %s", given, u, want)
		}
	}
	if got, err := canonical([]byte(`{"b":"x", "a":1.50, "b":"\u002f<"}`)); string(got) != `{"a":1.50,"b":"/<"}` {
		t.Errorf("%s, %v", got, err)
	}
	if got, err := usableSchema([]byte(`{"type": "object", "anyOf": [{"required": ["a"]}]}`)); string(got) != `{"properties":{},"type":"object"}` {
		t.Errorf("%s, %v", got, err)
	}
	long := strings.Repeat("x", 100)
	if a, b := pluginName("a.b", long+"1"), pluginName("a.b", long+"2"); a == b || len(a) != maxName || !strings.HasPrefix(a, "mcp__a_b__x") {
		t.Error(a, b)
	}
}

func TestReplaceSecrets(t *testing.T) {
	got := replaceSecrets("{{secret:A}} {{secret::A}} {{secret:a b}} {{secret:B}}{{secret:", strings.ToLower)
	if want := "a {{secret:A}} {{secret:a b}} b{{secret:"; got != want {
		t.Errorf("got %q", got)
	}
}

func FuzzMapStrings(f *testing.F) {
	f.Add([]byte(`{"a\\":["\"x\u0041",1]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if !json.Valid(data) {
			return
		}
		same, changed := mapStrings(data, func(s string) string { return s }), mapStrings(data, func(s string) string { return s + `"` })
		if string(same) != string(data) || !json.Valid(changed) {
			t.Errorf("%s, %s", same, changed)
		}
	})
}
