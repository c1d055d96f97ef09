package page

import (
	_ "embed" // the style sheet
	"io"
	"strings"
	"time"

	"cordon/internal/audit/results"
	"cordon/internal/text"
)

//go:embed audit.css
var auditStyle string

// maxDetailed is how many findings get more than a row.
const maxDetailed = 1000

// WriteAudit writes the page of an audit.
func WriteAudit(to io.Writer, r *results.Report) error {
	w := newWriter(to, style+auditStyle)
	w.printf("<title>cordon: audit %d</title>\n<h1>Audit %[1]d</h1>\n", r.Audit.Number)
	w.printf("<p class=faint>Commit <code>%s</code> · began %s UTC · %s</p>\n", r.Audit.Commit, r.Audit.Began.UTC().Format(time.DateTime), text.Count(r.Spent.Runs, "run"))
	if r.Audit.Focus != "" {
		w.printf("<p>Focus: <bdi>%s</bdi></p>\n", r.Audit.Focus)
	}
	w.printf("<div class=\"verdict partly\"><p><b>%s</b></p><p>%s</p></div>\n<nav>", r.Progress(), r.Advice)
	for _, t := range r.Tallies() {
		w.printf(`<a href="#findings"><b>%d</b>%s</a>`, t.Count, t.Status)
	}
	w.printf("</nav>\n")
	w.coverage(r.Coverage)
	w.printf("<h2 id=findings>Findings</h2>\n")
	findings := r.ByUrgency()
	if len(findings) == 0 {
		w.printf("<p class=faint>None was filed.</p>\n")
	}
	for i, f := range findings[:min(len(findings), maxDetailed)] {
		const opened = 10
		w.finding(f, i < opened)
	}
	if len(findings) > maxDetailed {
		w.briefly(findings[maxDetailed:])
	}
	w.printf("<footer>This page is not signed, and anyone can edit it.</footer>\n</html>\n")
	return w.out.Flush()
}

func (w *writer) coverage(c results.Coverage) {
	w.printf("<h2 id=coverage>Coverage</h2>\n<p>%s</p>\n<table class=list>\n", c.Summary())
	for _, p := range c.Passes {
		w.printf(`<tr class=pass><td class=fit>%s<td class=fit><span class="tag %s">%[2]s</span><td><bdi>%s</bdi><small><code>%s</code></small>`, p.ID, p.Status, p.Title, text.Shell(p.Paths...))
		if p.Skipped != "" {
			w.printf("<p class=skipped>Skipped: <bdi>%s</bdi></p>", p.Skipped)
		}
		w.printf("\n")
	}
	if w.printf("</table>\n"); c.Unplanned > 0 {
		w.printf("<details><summary>Files in no pass</summary>")
		w.block("", strings.Join(c.UnplannedPaths, "\n")+"\n"+c.MoreUnplanned())
		w.printf("</details>\n")
	}
}

func (w *writer) finding(f *results.Finding, open bool) {
	if w.printf(`<details class=finding id="%s"`, f.ID); open {
		w.printf(" open")
	}
	w.printf(`><summary><code>%s</code> <span class="tag %s">%[2]s</span> <span class="tag %s">%[3]s</span> <b><bdi>%s</bdi></b></summary><div><p><code>%s</code></p>`,
		f.ID, f.Severity, f.Status, f.Title, f.Locator)
	w.block("", f.Quote)
	w.block("said", f.Body)
	w.printf("<table>")
	for _, fact := range f.Facts() {
		w.printf("<tr><th>%s<td><bdi>%s</bdi>", fact.Label, fact.Value)
	}
	w.printf("<tr><th>History<td>")
	for _, step := range f.History {
		w.printf("<div>%s</div>", results.StepWords(step))
		w.block("said", step.Note)
	}
	w.printf("</table>")
	if f.Fix != nil {
		w.printf("<h3>The start of the latest fix</h3><table class=diff>\n")
		classes := map[string]string{"+": "added", "-": "removed", "@": "range"}
		for _, line := range results.Lines(f.Fix.Patch) {
			w.printf("<tr class=\"%s\"><td><code>%s</code>\n", classes[line[:min(1, len(line))]], line)
		}
		w.printf("</table>")
	}
	w.printf("</div></details>\n")
}

func (w *writer) briefly(findings []*results.Finding) {
	w.printf("<p class=gap>In brief: %s. The other formats have them in full.</p>\n<table class=list>\n", text.Count(len(findings), "more finding"))
	for _, f := range findings {
		w.printf(`<tr id="%s"><td class=fit>%[1]s<td class=fit>%s<td class=fit>%s<td><bdi>%s</bdi><small><code>%s</code></small>`, f.ID, f.Severity, f.Status, f.Title, f.Locator)
		for _, v := range f.Verdicts {
			w.printf("<small>%s</small>", v)
		}
		w.printf("\n")
	}
	w.printf("</table>\n")
}

// block writes text of several lines, if there is any.
func (w *writer) block(class, content string) {
	if content == "" {
		return
	}
	w.printf(`<pre class="%s">`, class)
	for _, line := range results.Lines(content) {
		w.printf("%s\n", line)
	}
	w.printf("</pre>")
}
