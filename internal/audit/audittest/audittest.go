// Package audittest makes audits for tests, with no agent and no box.
package audittest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/audit/ledger"
	"cordon/internal/audit/results"
	"cordon/internal/git"
	"cordon/internal/git/gittest"
)

// Audit has three files of 100 lines: Path and "skipped" in one pass each, and
// "unplanned" in none. Line N of each is "line N".
type Audit struct {
	testing.TB
	*ledger.Store
	Project *results.Project
	Path    string
	dir     string
}

// New returns an audit in which the auditor of path has started.
func New(t testing.TB, path string) *Audit {
	root := gittest.Home(t)
	a := &Audit{TB: t, Path: path, dir: t.TempDir(), Project: &results.Project{Root: root}}
	for _, name := range []string{path, "skipped", "unplanned"} {
		a.Must(os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		a.Must(os.WriteFile(filepath.Join(root, name), content(), 0o600))
	}
	gittest.Sh(t, root, "git init -q; git add -A; git commit -qm first")
	var err error
	a.Project.Repo, err = git.Discover(root)
	a.Must(err)
	head, err := a.Project.Repo.Head()
	a.Must(err)
	_, err = ledger.Create(a.dir, ledger.Header{Commit: head.Commit, Box: "default"})
	a.Must(err)
	a.Store, err = ledger.OpenStore(a.dir)
	a.Must(err)
	t.Cleanup(a.Close)
	a.Run(ledger.Envelope{Role: ledger.Planner}, nil,
		ledger.Report{Verb: ledger.VerbPass, Title: "main", Paths: []string{path}},
		ledger.Report{Verb: ledger.VerbPass, Title: "other", Paths: []string{"skipped"}})
	a.Add(ledger.Entry{Start: &ledger.Envelope{Role: ledger.Auditor, Target: "P-0001"}})
	return a
}

func content() (b []byte) {
	for n := 1; n <= 100; n++ {
		b = fmt.Appendf(b, "line %d\n", n)
	}
	return b
}

// Must ends the test on an error.
func (a *Audit) Must(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

// Add writes an entry that must fit, and returns the id that it is about.
func (a *Audit) Add(e ledger.Entry) string {
	a.Helper()
	result, err := a.Write(e)
	a.Must(err)
	return result.ID
}

// Run records a whole dispatch that ends well.
func (a *Audit) Run(env ledger.Envelope, fix *ledger.Fix, reports ...ledger.Report) {
	a.Helper()
	id := a.Add(ledger.Entry{Start: &env})
	for _, r := range reports {
		a.Add(ledger.Entry{Dispatch: id, Report: &r})
	}
	a.Add(ledger.Entry{Dispatch: id, Receipt: &ledger.Receipt{}, Fix: fix})
}

// Claim returns a true claim about one line of Path.
func (a *Audit) Claim(line int, severity ledger.Severity, title string) ledger.Claim {
	c := ledger.Claim{Title: title, Severity: severity, Locator: ledger.Locator{Path: a.Path, Line: line, End: line}, Quote: fmt.Sprint("line ", line)}
	a.Must(ledger.NewSource(content()).Resolve(&c))
	return c
}

// File has the auditor file claims. It spares them a sync each.
func (a *Audit) File(claims ...ledger.Claim) {
	var entries []ledger.Entry
	for _, c := range claims {
		entries = append(entries, ledger.Entry{Dispatch: "D-0002", Report: &ledger.Report{Verb: ledger.VerbFinding, Claim: &c}})
	}
	_, err := a.Write(entries...)
	a.Must(err)
}

// FileMany files n findings, none a duplicate, a hundred to a file.
func (a *Audit) FileMany(n int) {
	claims, first := make([]ledger.Claim, n), a.Claim(1, ledger.Minor, "")
	for i := range claims {
		c := first
		c.Title, c.Locator = fmt.Sprint("bug ", i+1), ledger.Locator{Path: fmt.Sprint("file", i/100), Line: 1 + i%100, End: 1 + i%100}
		claims[i] = c
	}
	a.File(claims...)
}

// State reads the audit afresh.
func (a *Audit) State() *ledger.Audit {
	state, err := ledger.Read(a.dir)
	a.Must(err)
	return state
}

// Statuses spells those of all findings.
func (a *Audit) Statuses() string {
	var all []string
	for _, f := range a.State().Findings {
		all = append(all, string(f.Status))
	}
	return strings.Join(all, " ")
}

// Hostile tries to be markup in a terminal, HTML, Markdown and SARIF.
const Hostile = "`EVIL``` <script>alert(1)</script> \"><img src=x> [EVIL](https://example.test) ![i](x) \\[b](1) {0} @name a@example.test www.example.test | \x1b]2;t\a\u202e\u009b\r# EVIL\n\n```\n~~~\n# EVIL\n</pre>`"

// Rich returns an audit with Hostile wherever an agent can put text. Its findings
// are closed, rejected, deferred, duplicate and reported; the first three are a class.
func Rich(t testing.TB) *Audit {
	a := New(t, "c:EVIL/<b>é #?%+[x](y)`\n.go")
	first := a.Claim(10, ledger.Critical, Hostile)
	first.Body, first.Kind, first.Reproduce, first.Quote = Hostile, Hostile, Hostile, Hostile
	second, third := a.Claim(20, ledger.Major, "second"), a.Claim(30, ledger.Minor, "third")
	second.Kind, third.Kind = Hostile, Hostile
	a.File(first, second, third, a.Claim(20, ledger.Major, "again"), a.Claim(50, ledger.Info, "last"))
	a.Run(ledger.Envelope{Role: ledger.Auditor, Target: "P-0002"}, nil, ledger.Report{Verb: ledger.VerbCoverage, Text: "the tests " + Hostile})
	for id, verb := range map[string]ledger.Verb{"F-0001": ledger.Accept, "F-0002": ledger.Reject, "F-0003": ledger.Defer} {
		a.Add(ledger.Entry{Triage: &ledger.Decision{ID: id, Verb: verb, Note: Hostile}})
	}
	fix := &ledger.Fix{Paths: []string{Hostile}, Patch: "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-old\n+" + Hostile, Proof: &ledger.Proof{RedBefore: true, GreenAfter: true}}
	for _, v := range []struct {
		status       ledger.Status
		independence ledger.Independence
	}{{ledger.Reopened, ledger.OtherRun}, {ledger.Closed, ledger.OtherProvider}} {
		a.Run(ledger.Envelope{Role: ledger.Remediator, Target: "F-0001"}, fix, ledger.Report{Verb: ledger.VerbFix, Target: "F-0001", Text: Hostile})
		a.Run(ledger.Envelope{Role: ledger.Verifier, Target: "F-0001", Agent: ledger.Agent{Program: "codex"}, Independence: v.independence}, nil,
			ledger.Report{Verb: ledger.VerbVerdict, Target: "F-0001", Verdict: v.status, Text: Hostile})
	}
	return a
}
