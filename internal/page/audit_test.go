package page

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"cordon/internal/audit/audittest"
	"cordon/internal/audit/results"
	"cordon/internal/text"
)

func TestAnAuditsTextStaysText(t *testing.T) {
	a := audittest.Rich(t)
	a.FileMany(maxDetailed)
	var out, words strings.Builder
	a.Must(WriteAudit(&out, results.New(a.State(), a.Project)))
	doc, err := html.Parse(strings.NewReader(out.String()))
	a.Must(err)
	ours := strings.Fields("html head meta style title body h1 h2 h3 p div b a nav table tbody tr th td span small code pre bdi details summary footer")
	findings := 0
	for n := range doc.Descendants() {
		if n.Type == html.TextNode {
			words.WriteString(n.Data)
		} else if n.Type == html.ElementNode && !slices.Contains(ours, n.Data) {
			t.Errorf("the page has a <%s>", n.Data)
		}
		for _, attr := range n.Attr {
			if strings.Contains(attr.Val, "EVIL") || attr.Key == "src" || attr.Key == "href" && attr.Val[0] != '#' {
				t.Errorf("<%s> has %v", n.Data, attr)
			} else if attr.Key == "id" && strings.HasPrefix(attr.Val, "F-") {
				findings++
			}
		}
	}
	if findings != maxDetailed+5 || text.EscapeLines(words.String()) != words.String() || strings.Contains(words.String(), "%!") {
		t.Errorf("the page has %d findings, or a control character, or a broken format", findings)
	}
	for _, want := range []string{text.Escape(audittest.Hostile), results.Advice, "Skipped: the tests", "Files in no passunplanned", "only another run", "another provider", "5 more findings", "-old"} {
		if !strings.Contains(words.String(), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
