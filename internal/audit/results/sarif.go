package results

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"unicode"

	"cordon/internal/audit/ledger"
	"cordon/internal/text"
)

const sarifSchema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

// SARIF returns the report as a log with one result for each finding.
func (r *Report) SARIF() SARIF {
	run := sarifRun{
		Invocations: []invocation{{r.Phase != ledger.Cancelled, r.notifications()}},
		Results:     []sarifResult{},
		Properties:  runProperties{r.Advice, r.Audit.Commit, r.Phase, r.Coverage},
	}
	run.Automation.ID, run.Automation.Description = fmt.Sprintf("cordon-audit/%d", r.Audit.Number), say(r.Progress())
	rules, index := []sarifRule{}, map[string]int{}
	for i := range r.Findings {
		f := &r.Findings[i]
		id := ruleID(f.Kind)
		if _, known := index[id]; !known {
			index[id] = len(rules)
			name := cmp.Or(f.Kind, "A finding of an audit")
			rules = append(rules, sarifRule{id, say(text.Escape(name)), say("Filed by an AI agent in cordon audit."), say(r.Advice)})
		}
		run.Results = append(run.Results, f.result(id, index[id]))
	}
	run.Tool.Driver = sarifDriver{Generator, say(r.Advice), rules}
	return SARIF{sarifSchema, "2.1.0", []sarifRun{run}}
}

func (r *Report) notifications() []notification {
	c := r.Coverage
	list := []notification{{"note", say(r.Advice)}, {either(r.Phase == ledger.Done, "note", "warning"), say(r.Progress() + " " + c.Summary())}}
	for _, p := range c.Passes {
		if p.Status != ledger.Covered || p.Skipped != "" {
			list = append(list, notification{"warning", say(fmt.Sprintf("Pass %s (%s) is %s. Skipped: %s", p.ID, p.Title, p.Status, cmp.Or(p.Skipped, "no auditor has finished it")))})
		}
	}
	if c.Unplanned > 0 {
		list = append(list, notification{"warning", say(strings.TrimSpace("In no pass: " + text.Shell(c.UnplannedPaths...) + " " + c.MoreUnplanned()))})
	}
	return list
}

func (f *Finding) result(rule string, index int) sarifResult {
	var at location
	at.Physical.Artifact.URI, at.Physical.Artifact.Base = uri(f.Locator.Path), "%SRCROOT%"
	at.Physical.Region.Start, at.Physical.Region.End = f.Locator.Line, f.Locator.End
	words := text.Escape(f.Title)
	if f.Body != "" {
		words += "\n\n" + f.Body
	}
	words += fmt.Sprintf("\n\n%s is %s.", f.ID, f.Status)
	for _, v := range f.Verdicts {
		words += "\nVerifier: " + v.String() + "."
	}
	result := sarifResult{
		RuleID: rule, RuleIndex: index, Level: level(f.Severity), Message: say(words), Locations: []location{at}, Suppressions: f.suppressions(),
		Properties: resultProperties{f.ID, f.Status, f.Severity, f.Quote, f.SourceSHA256, f.Drift, f.Class, f.DuplicateOf, f.Independence, f.Verdicts},
	}
	result.Fingerprints.Finding = f.Fingerprint
	return result
}

func level(s ledger.Severity) string {
	switch s {
	case ledger.Critical, ledger.Major:
		return "error"
	case ledger.Minor:
		return "warning"
	}
	return "note"
}

// suppressions leaves a closed finding standing, since the audited commit has
// the bug, and a disputed one, since only an agent has spoken against it.
func (f *Finding) suppressions() []suppression {
	why, status := string(f.Status), "accepted"
	switch f.Status {
	case ledger.Duplicate:
		why += " of " + f.DuplicateOf
	case ledger.Deferred:
		status = "underReview"
	case ledger.Rejected, ledger.Obsolete:
	default:
		return []suppression{}
	}
	if note := f.History[len(f.History)-1].Note; note != "" {
		why += ": " + text.Escape(note)
	}
	return []suppression{{"external", status, why}}
}

// In a message, braces are placeholders and brackets are links.
var messageEscaper = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer("{", "{{", "}", "}}", "[", `\[`, "]", `\]`, `\`, `\\`)
})

func say(s string) message {
	return message{messageEscaper().Replace(text.EscapeLines(strings.Join(Lines(s), "\n")))}
}

// uri encodes all but unreserved characters, so that no name can pass for a
// scheme, a query or a fragment.
func uri(path string) string {
	return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(path))
}

func ruleID(kind string) string {
	const longest = 60
	words := strings.FieldsFunc(strings.ToLower(kind), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	slug := []rune(cmp.Or(strings.Join(words, "-"), "finding"))
	return string(slug[:min(len(slug), longest)])
}

// fingerprinter names a finding by its file and its quote, which outlast new
// ids, titles, line numbers and white space. A count tells apart those that
// share both.
type fingerprinter map[[sha256.Size]byte]int

func (seen fingerprinter) next(c ledger.Claim) string {
	sum := sha256.Sum256([]byte(c.Locator.Path + "\x00" + strings.Join(strings.Fields(c.Quote), " ")))
	seen[sum]++
	return fmt.Sprintf("%x:%d", sum[:16], seen[sum])
}
