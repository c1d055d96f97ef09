// Package page writes a box's evidence, or an audit, as one HTML page that needs
// no script and makes no request.
//
// Markup comes only from this package's format strings: printf escapes every
// argument. html/template would do the same, at a cost to every run's start.
package page

import (
	"bufio"
	"crypto/sha256"
	_ "embed" // the style sheet
	"encoding/base64"
	"fmt"
	"html"
	"io"
	"strings"
	"time"

	"cordon/internal/journal"
	"cordon/internal/text"
	"cordon/internal/timeline"
)

//go:embed page.css
var style string

// Opening is how every page begins.
const Opening = "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"generator\" content=\"cordon\">\n"

// Page is what there is to show. Any of its text may be hostile.
type Page struct {
	Box, Project string
	Report       journal.Report
	Log          *timeline.Overview
	// Patches are the pending changes, and then those that were applied.
	Patches []Patch
	// Pending is the number of pending changes.
	Pending int
	Checks  Checks
	// Policy returns the text of the policy with a digest, or nil.
	Policy func(digest string) []byte
}

// markup is a format string. Only a constant converts to it unasked.
type markup string

type writer struct {
	out *bufio.Writer // Flush reports its errors
	// The room that is left for patches.
	files, lines, bytes int
}

func (w *writer) printf(format markup, args ...any) {
	for i, arg := range args {
		switch arg.(type) {
		case int, int64:
		default:
			args[i] = html.EscapeString(text.EscapeLines(strings.ReplaceAll(fmt.Sprint(arg), "\n", `\n`)))
		}
	}
	fmt.Fprintf(w.out, string(format), args...)
}

// newWriter begins a page that may use one style sheet and nothing else.
func newWriter(to io.Writer, style string) *writer {
	w := &writer{out: bufio.NewWriter(to), files: maxFiles, lines: maxLines, bytes: maxBytes}
	sum := sha256.Sum256([]byte(style))
	fmt.Fprintf(w.out, Opening+`<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-%s'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>%s</style>
`, base64.StdEncoding.EncodeToString(sum[:]), style)
	return w
}

// Write writes the page of a box.
func Write(to io.Writer, p Page) error {
	w := newWriter(to, style)
	w.printf("<title>cordon: box %s</title>\n<h1>Box %[1]s</h1>\n", p.Box)
	w.printf("<p class=faint><code>%s</code> · %s to %s UTC</p>\n", p.Project, p.Log.First.UTC().Format(time.DateTime), p.Log.Last.UTC().Format(time.DateTime))
	w.verdict(p.Report)
	if n := p.Log.Uncontained; n > 0 {
		w.printf("<p class=warning><b>Uncontained:</b> %s of commands that ran on the host, with no walls. What they changed or reached is not on this page.</p>\n", text.Count(n, "record"))
	}
	w.totals(p)
	w.checks(p.Checks)
	w.timeline(p.Log)
	w.hosts(p.Log)
	w.printf("<h2 id=changes>Changes</h2>\n")
	for _, patch := range p.Patches {
		if err := w.patch(patch); err != nil {
			return err
		}
	}
	w.policies(p)
	w.printf("<footer>This page is not signed, and anyone can edit it. For proof, ask for the archive from <code>cordon export</code>, " +
		"and check it with <code>cordon verify</code>.</footer>\n</html>\n")
	return w.out.Flush()
}

func (w *writer) verdict(r journal.Report) {
	if p := r.Problem; p != nil {
		w.printf("<div class=\"verdict bad\"><p><b>The log FAILED its check at record %d:</b> %s.</p><p>Trust nothing from that record on.</p></div>\n", p.Record, p.Reason)
		return
	}
	class := "verdict"
	if r.Unattested+r.Pending > 0 {
		class += " partly"
	}
	w.printf("<div class=\"%s\"><p><b>The log matched its seal when this page was made:</b> %s, at the level %s.</p>\n", class, text.Count(int(r.Records), "record"), r.Level)
	for _, e := range r.Earlier {
		w.printf("<p>Up to record %d it was sealed with an earlier key, at the level %s.</p>\n", e.Records, e.Level)
	}
	if r.Unattested > 0 {
		w.printf("<p>Unattested: %s, sealed only after a crash.</p>\n", text.Count(int(r.Unattested), "record"))
	}
	if r.Pending > 0 {
		w.printf("<p>Not sealed yet: %s of a run in progress.</p>\n", text.Count(int(r.Pending), "record"))
	}
	w.printf("<p class=faint><code>key&nbsp; %s</code><br><code>head %s</code></p></div>\n", r.Key, r.Head)
}

func (w *writer) totals(p Page) {
	w.printf("<nav>")
	total := func(anchor string, n int, noun, more string) {
		_, words, _ := strings.Cut(text.Count(n, noun), " ")
		w.printf(`<a href="#%s"><b>%d%s</b>%s</a>`, anchor, n, more, words)
	}
	more := ""
	if p.Log.OtherHosts > 0 {
		more = "+"
	}
	total("timeline", p.Log.Runs, "run", "")
	total("timeline", p.Log.Programs, "program", "")
	total("hosts", len(p.Log.Hosts), "host", more)
	total("timeline", p.Log.Questions, "question", "")
	total("timeline", p.Log.Refusals, "refusal", "")
	total("changes", p.Pending, "pending change", "")
	w.printf("</nav>\n")
}

func (w *writer) timeline(log *timeline.Overview) {
	entries := log.Entries()
	w.printf("<h2 id=timeline>Timeline</h2>\n")
	left := int(log.Records)
	for _, e := range entries {
		left -= 1 + e.Repeats
	}
	if left > 0 {
		w.printf("<p class=gap>Left out: %s of %d. The latest of each kind are here; <code>cordon log</code> has them all.</p>\n", text.Count(left, "record"), log.Records)
	}
	w.printf("<input type=checkbox id=quiet> <label for=quiet>Hide the programs and connections that were allowed</label>\n<table class=list>" +
		"<tr><th class=\"number wide\">#<th>UTC<th class=wide>Run<th>Record<th>\n")
	day, next := "", int64(1)
	for _, e := range entries {
		if e.Seq > next {
			w.printf("<tr class=\"gap routine\"><td colspan=5>%s left out\n", text.Count(int(e.Seq-next), "record"))
		}
		if today := e.Time.UTC().Format("Monday 2 January 2006"); today != day {
			day = today
			w.printf("<tr class=day><td colspan=5>%s\n", day)
		}
		w.printf(`<tr class="%s"><td class="fit number wide">%d<td class=fit>%s<td class="fit wide">%s<td class=fit><span class=tag>%s</span><td><code>%s</code>`,
			classOf(e), e.Seq, e.Time.UTC().Format(time.TimeOnly), e.Run, e.Type, e.Summary)
		if e.Repeats > 0 {
			w.printf(" <span class=faint>×%d</span>", 1+e.Repeats)
		}
		for _, line := range e.Setting {
			w.printf("<small>%s</small>", line)
		}
		w.printf("\n")
		next = e.Seq + int64(e.Repeats) + 1
	}
	w.printf("</table>\n")
}

func classOf(e timeline.Entry) string {
	class := [...]string{timeline.Routine: "routine", timeline.Frame: "frame", timeline.Refusal: "refusal", timeline.Decision: "decision"}[e.Weight]
	if e.Setting != nil {
		class += " start"
	}
	if e.Bad {
		class += " bad"
	}
	return class
}

func (w *writer) hosts(log *timeline.Overview) {
	w.printf("<h2 id=hosts>Hosts</h2>\n")
	if len(log.Hosts) == 0 {
		w.printf("<p class=faint>No run asked for any host.</p>\n")
		return
	}
	w.printf("<table class=list><tr><th>Host<th class=number>Allowed<th class=number>Refused<th>Why it was refused\n")
	for _, h := range log.Hosts {
		class := ""
		if h.Refused > 0 {
			class = "bad"
		}
		w.printf("<tr class=\"%s\"><td><code>%s</code><td class=\"fit number\">%d<td class=\"fit number\">%d<td>%s\n", class, h.Place, h.Allowed, h.Refused, h.Reason)
	}
	w.printf("</table>\n")
	if log.OtherHosts > 0 {
		w.printf("<p class=gap>Left out: %s on other hosts.</p>\n", text.Count(log.OtherHosts, "decision"))
	}
}

func (w *writer) policies(p Page) {
	const maxPolicy = 64 << 10
	w.printf("<h2 id=policy>Policy</h2>\n")
	for _, digest := range p.Log.Policies {
		w.printf("<details><summary><code>%.12s</code></summary><pre>", strings.TrimPrefix(digest, "sha256:"))
		policy := p.Policy(digest)
		for line := range strings.Lines(string(policy[:min(len(policy), maxPolicy)])) {
			w.printf("%s\n", strings.TrimSuffix(line, "\n"))
		}
		if policy == nil {
			w.printf("<span class=gap>Its text is not kept.</span>")
		} else if len(policy) > maxPolicy {
			w.printf("<span class=gap>%s left out</span>", text.Count(len(policy)-maxPolicy, "byte"))
		}
		w.printf("</pre></details>\n")
	}
	if p.Log.MorePolicies {
		w.printf("<p class=gap>Left out: the policies of earlier runs.</p>\n")
	}
}
