package page

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"cordon/internal/journal"
	"cordon/internal/text"
	"cordon/internal/timeline"
)

func render(t *testing.T, s, patch string, events ...journal.Event) string {
	t.Helper()
	p := Page{
		Box: s, Project: s, Report: journal.Report{Level: s, Key: s}, Log: new(timeline.Overview),
		Patches: []Patch{{s, []string{s}, strings.NewReader(patch)}}, Policy: func(string) []byte { return []byte(s) },
	}
	for i, e := range events {
		p.Log.Add(journal.Record{Seq: int64(i + 1), Run: s, Event: e})
	}
	var out strings.Builder
	if err := Write(&out, p); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func shows(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(page, part) {
			t.Errorf("want %q", part)
		}
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, s := range []string{`"><script>x()</script>`, "</title><img src=//a.test onerror=x()>", "\u202e\x1b[2J\xff\x00\r", "%s<!--\n@@ -<i> +<i>\n+<i>"} {
		f.Add(s)
	}
	ours := strings.Fields("html meta style title h1 h2 h3 p code div b br nav a input label table tr th td span small details summary pre footer")
	attributes := strings.Fields("lang charset name content http-equiv class id type for colspan open")
	f.Fuzz(func(t *testing.T, s string) {
		page := render(t, s, "diff --git "+s+"\n@@ -1 +1 @@ "+s+"\n+"+s+"\n"+s+"\n",
			journal.Start{Argv: []string{s}, Dir: s, PolicyDigest: s}, journal.Network{Host: s, Reason: s}, journal.Question{Subject: s}, journal.Exit{Reason: s})
		if text.EscapeLines(page) != page {
			t.Error("it holds an invisible character")
		}
		for z := html.NewTokenizer(strings.NewReader(page)); z.Next() != html.ErrorToken; {
			token := z.Token()
			if token.Type != html.TextToken && !slices.Contains(ours, token.Data) {
				t.Errorf("markup: %v", token)
			}
			for _, a := range token.Attr {
				if !slices.Contains(attributes, a.Key) && (a.Key != "href" || !strings.HasPrefix(a.Val, "#")) {
					t.Errorf("markup: %v", token)
				}
			}
		}
	})
}

func TestPatchLines(t *testing.T) {
	page := render(t, "", "diff --git a/a b b/a b\n--- a/a b\n+++ b/a b\n@@ -7,2 +9,2 @@\n same\n--- old\n+diff --git x\n"+
		"diff --git a/bin b/bin\nGIT binary patch\nliteral 2\n+coded\n")
	shows(t, page, "<code>a b</code> <span class=plus>+1</span> <span class=minus>−1", "<td>8<td><td>-<td><code>-- old", "<td><td>10<td>+<td><code>diff --git x", "a binary file")
	if strings.Contains(page, "coded") {
		t.Error("a binary file's code is shown")
	}
}

func TestRepeatsTakeOneRow(t *testing.T) {
	a, b := journal.Network{Host: "a.test"}, journal.Network{Host: "b.test", Allowed: true}
	page := render(t, "", "", a, a, a, b, a)
	if shows(t, page, "×3"); strings.Count(page, "refused a.test") != 2 || strings.Contains(page, "eft out") {
		t.Error(page)
	}
}

func TestAFloodIsBoundedAndHidesNoDecision(t *testing.T) {
	events := []journal.Event{journal.Question{Subject: "the early question" + strings.Repeat("q", 5000)}}
	for i := range 5000 {
		events = append(events, journal.Network{Host: fmt.Sprint(i, ".test"), Allowed: i%2 == 0})
	}
	patch := "diff --git a/a b/a\n@@ -0,0 +1 @@\n+" + strings.Repeat("x", 1<<20) + "\n" +
		strings.Repeat("diff --git a/b b/b\n@@ -0,0 +1 @@\n"+strings.Repeat("+y\n", 3000), 15) + strings.Repeat("diff --git a/c b/c\n", 600)
	page := render(t, "", patch, events...)
	shows(t, page, "the early question", "more bytes)", "Left out: 3000 records of 5001", "4800 decisions on other hosts",
		"1046577 bytes left out", "1001 more lines left out", "3001 more lines left out", "Left out: 116 more files")
	if len(page) > 2<<20 {
		t.Errorf("%d bytes", len(page))
	}
}
