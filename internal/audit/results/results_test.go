package results_test

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"

	"cordon/internal/audit/audittest"
	"cordon/internal/audit/ledger"
	"cordon/internal/audit/results"
	"cordon/internal/testenv"
	"cordon/internal/text"
)

func init() { testenv.Seed(100) }

func report(a *audittest.Audit) *results.Report { return results.New(a.State(), a.Project) }

func holds(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is not in:\n%s", part, got)
		}
	}
}

func sarifOf(a *audittest.Audit) []byte {
	data, err := json.Marshal(report(a).SARIF())
	a.Must(err)
	return data
}

func TestSARIFIsValidAgainstItsSchema(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema := compiler.MustCompile("testdata/sarif-schema-2.1.0.json")
	validate := func(data []byte) error {
		doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		return schema.Validate(doc)
	}
	rich, empty := audittest.Rich(t), audittest.New(t, "a")
	rich.Must(validate(sarifOf(rich)))
	empty.Must(validate(sarifOf(empty)))
	empty.Add(ledger.Entry{Cancel: true})
	empty.Project.Repo = nil
	empty.Must(validate(sarifOf(empty)))
	holds(t, string(sarifOf(empty)), `"results":[]`, `"executionSuccessful":false`, "files in no pass are not known")
	for _, damage := range [][2]string{{`"error"`, `"critical"`}, {"%25", "%zz"}, {`"startLine":10`, `"startLine":0`}} {
		if validate(bytes.ReplaceAll(sarifOf(rich), []byte(damage[0]), []byte(damage[1]))) == nil {
			t.Errorf("the schema lets %s pass", damage[1])
		}
	}
}

func TestSARIFResults(t *testing.T) {
	a := audittest.Rich(t)
	run := report(a).SARIF().Runs[0]
	var got []string
	for _, r := range run.Results {
		summary := r.Level
		for _, s := range r.Suppressions {
			summary += "/" + s.Status
		}
		got = append(got, summary)
		u, err := url.Parse(r.Locations[0].Physical.Artifact.URI)
		if err != nil || u.Path != a.Path || u.IsAbs() || run.Tool.Driver.Rules[r.RuleIndex].ID != r.RuleID {
			t.Errorf("%+v: %v", r, err)
		}
	}
	if want := "error error/accepted warning/underReview error/accepted note"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
	escapes := regexp.MustCompile(`\\[\\\[\]]|\{\{|\}\}`)
	messages := []string{run.Results[0].Message.Text, run.Tool.Driver.Rules[0].Short.Text}
	for _, n := range run.Invocations[0].Notifications {
		messages = append(messages, n.Message.Text)
	}
	for _, m := range messages {
		if strings.ContainsAny(escapes.ReplaceAllString(m, ""), `{}[]\`) || text.EscapeLines(m) != m {
			t.Errorf("not plain text: %q", m)
		}
	}
	holds(t, strings.Join(messages, "\n"), `\[EVIL\](https`, "{{0}}", "only another run", "another provider", "Skipped: the tests", "In no pass: unplanned", results.Advice, "has not finished")
}

func TestFingerprintsOutlastAnAudit(t *testing.T) {
	a, b := audittest.New(t, "a"), audittest.New(t, "a")
	a.File(a.Claim(5, ledger.Major, "one"), a.Claim(6, ledger.Major, "two"), a.Claim(5, ledger.Major, "one again"))
	moved := b.Claim(40, ledger.Info, "other words")
	moved.Quote = "\tline   6\n"
	elsewhere := b.Claim(5, ledger.Major, "one")
	elsewhere.Locator.Path = "skipped"
	b.File(moved, elsewhere)
	x, y := report(a).Findings, report(b).Findings
	distinct := map[string]bool{x[0].Fingerprint: true, x[1].Fingerprint: true, x[2].Fingerprint: true, y[1].Fingerprint: true}
	if x[1].Fingerprint != y[0].Fingerprint || len(distinct) != 4 {
		t.Fatalf("%v, and %s", distinct, y[0].Fingerprint)
	}
}

// shape renders Markdown as GitHub would, and drops what is in code.
func shape(source []byte) string {
	var out bytes.Buffer
	if err := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert(source, &out); err != nil {
		return err.Error()
	}
	return regexp.MustCompile(`(<code[^>]*>)[^<]*`).ReplaceAllString(out.String(), "$1")
}

func TestMarkdownKeepsOthersWordsInCode(t *testing.T) {
	r := report(audittest.Rich(t))
	holds(t, string(r.Markdown()), results.Advice, "**Skipped:**", "the tests", "**In no pass:** `unplanned`", "only another run", "another provider", "<script>")
	want := shape(r.Markdown())
	if strings.Contains(want, "EVIL") || !strings.Contains(shape([]byte(audittest.Hostile)), "<script>") {
		t.Fatalf("text has left its code span, or the renderer would not show that:\n%s", want)
	}
	piece := rapid.SampledFrom([]string{"`", "```", "\n", "\r", " ", "\t", "~~~", "\\", "<b>", "# x", "[a](b)", "|", "\u2028", "\xff", "- "})
	rapid.Check(t, func(t *rapid.T) {
		s, f := strings.Join(rapid.SliceOfN(piece, 1, 8).Draw(t, "text"), ""), &r.Findings[0]
		f.Title, f.Body, f.Quote, f.Kind, f.Fix.Patch, f.Locator.Path, f.History[1].Note = s, s, s, s, s, s, s
		r.Coverage.Passes[1].Title, r.Coverage.Passes[1].Skipped, r.Coverage.Passes[1].Paths[0] = s, s, s
		if got := shape(r.Markdown()); got != want {
			t.Fatalf("the document has changed its shape:\n%s", got)
		}
	})
}

func TestCoverageCountsFilesInNoPass(t *testing.T) {
	a := audittest.New(t, "src/deep/a")
	for paths, want := range map[string][]string{".": {}, "src": {"unplanned"}, "src/de": {"src/deep/a", "unplanned"}} {
		state := a.State()
		state.Passes[0].Paths = []string{paths}
		if c := results.New(state, a.Project).Coverage; !slices.Equal(c.UnplannedPaths, want) || c.Files != 3 || c.Unplanned != len(want) {
			t.Errorf("%s: %+v", paths, c)
		}
	}
}

func TestDetail(t *testing.T) {
	a := audittest.Rich(t)
	long := a.Claim(2, ledger.Info, "long")
	long.Locator.End = 100
	a.File(long, a.Claim(100, ledger.Info, "at the end"))
	show := func(id string) (all string) {
		state := a.State()
		for _, l := range results.Describe(state, state.Finding(id), a.Project).Lines() {
			if all += l.Text + "\n"; text.Escape(l.Text) != l.Text || strings.HasPrefix(l.Text, "# EVIL") {
				t.Errorf("not inert: %q", l.Text)
			}
		}
		return all
	}
	holds(t, show("F1"), "closed by D-0007 (codex); independence: another provider", "reopened by D-0005", "failed before the fix, and passed after it", "accepted by a person")
	holds(t, show("F2"), "as audited", "C-0001, with F-0001, F-0003", "Duplicates:    F-0004", "    17 │ line 17\n", ">   20 │ line 20\n", "line 23\n\n")
	holds(t, show("F6"), "line 60\n  and 40 more lines")
	holds(t, show("F7"), ">  100 │ line 100\n\n")
	a.Must(os.WriteFile(filepath.Join(a.Project.Root, a.Path), []byte("line 20\n"), 0o600))
	holds(t, show("F2"), "elsewhere in the file", "line 17")
	holds(t, show("F3"), "no longer in the file")
	a.Project = &results.Project{Root: a.Project.Root}
	holds(t, show("F2"), "cannot be shown", "  │ line 20")
}

func BenchmarkTenThousand(b *testing.B) {
	a := audittest.New(b, "a")
	a.FileMany(10_000)
	for name, render := range map[string]func(){"sarif": func() { sarifOf(a) }, "markdown": func() { report(a).Markdown() }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				render()
			}
		})
	}
}
