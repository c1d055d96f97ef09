package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/audit"
	"cordon/internal/audit/ledger"
	"cordon/internal/text"
)

func (a *app) auditStatusCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the audit's findings, and what it needs next",
		Long:    "Show the audit's findings, what its passes left out, and what it needs next.\nIt only reads.",
		Example: "  cordon audit status\n  cordon audit status --json",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.auditStatus(all) },
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, fmt.Sprintf("list every finding, and not only the first %d", mostFindings))
	a.jsonFlag(cmd)
	return cmd
}

// mostFindings is how many a table lists unasked.
const mostFindings = 50

type auditStatusJSON struct {
	ledger.Header
	Phase      ledger.Phase       `json:"phase"`
	Running    bool               `json:"running"`
	Waiting    int                `json:"waiting"`
	Spent      ledger.Spent       `json:"spent"`
	Findings   []findingRowJSON   `json:"findings"`
	Passes     []*ledger.Pass     `json:"passes"`
	Classes    []*ledger.Class    `json:"classes"`
	Dispatches []*ledger.Dispatch `json:"dispatches"`
}

// findingRowJSON is a finding without its long texts.
type findingRowJSON struct {
	ID           string              `json:"id"`
	Status       ledger.Status       `json:"status"`
	Title        string              `json:"title"`
	Locator      string              `json:"locator"`
	Severity     ledger.Severity     `json:"severity"`
	SourceSHA256 string              `json:"source_sha256"`
	Drift        ledger.Drift        `json:"drift"`
	Moved        bool                `json:"moved"`
	Waits        bool                `json:"waits"`
	Escalated    string              `json:"escalated,omitempty"`
	DuplicateOf  string              `json:"duplicate_of,omitempty"`
	Class        string              `json:"class,omitempty"`
	Reopenings   int                 `json:"reopenings,omitempty"`
	Independence ledger.Independence `json:"independence,omitempty"`
}

func (a *app) auditStatus(all bool) error {
	if _, err := auditedProject(); err != nil {
		return err
	}
	project, p, err := a.loadToLook()
	if err != nil {
		return err
	}
	state, err := ledger.Read(project.AuditDir())
	if err != nil {
		return err
	}
	phase, _ := state.Next(int(p.AuditKeys().TriageAfter))
	running := audit.Running(project)
	if a.json {
		rows := make([]findingRowJSON, len(state.Findings))
		for i, drift := range ledger.Drifts(project.Root, state.Findings) {
			f := state.Findings[i]
			rows[i] = findingRowJSON{
				f.ID, f.Status, f.Title, f.Locator.String(), f.Severity, f.SourceSHA256, drift, drift.Moved(), f.Waits(),
				f.Escalated, f.DuplicateOf, f.Class, f.Reopenings, f.Independence,
			}
		}
		return a.printJSON(auditStatusJSON{
			state.Header, phase, running, len(state.Waiting()), state.Spent(), rows,
			append([]*ledger.Pass{}, state.Passes...), append([]*ledger.Class{}, state.Classes...), append([]*ledger.Dispatch{}, state.Dispatches...),
		})
	}
	for _, line := range auditSummary(state, phase, running) {
		fmt.Fprintln(a.stdout, text.Escape(line))
	}
	if len(state.Findings) > 0 {
		fmt.Fprintln(a.stdout)
	}
	if err := a.printAuditFindings(project.Root, state.Findings, all); err != nil {
		return err
	}
	if !running {
		a.note(auditAdvice(state, phase))
	}
	return nil
}

func auditSummary(state *ledger.Audit, phase ledger.Phase, running bool) []string {
	spent, open := state.Spent(), 0
	var details, counts []string
	for _, p := range state.Passes {
		if p.Status == ledger.Open {
			open++
		} else if p.Skipped != "" {
			details = append(details, fmt.Sprintf("not covered in %s (%.60s, %s): %.200s", p.ID, p.Title, p.Status, p.Skipped))
		}
	}
	for _, c := range state.Classes[:min(len(state.Classes), mostFindings)] {
		details = append(details, fmt.Sprintf("class %s: %s of the kind %.100q", c.ID, text.Count(len(c.Findings), "finding"), c.Kind))
	}
	for _, d := range state.Dispatches {
		if d.Receipt == nil && running {
			details = append(details, fmt.Sprintf("running: %s %s %s", d.ID, d.Role, d.Target))
		}
	}
	byStatus := map[ledger.Status]int{}
	for _, f := range state.Findings {
		byStatus[f.Status]++
	}
	for _, status := range ledger.Statuses() {
		if n := byStatus[status]; n > 0 {
			counts = append(counts, fmt.Sprintf(", %d %s", n, status))
		}
	}
	cost := fmt.Sprintf("spent:    %s, %v", text.Count(spent.Runs, "run"), (time.Duration(spent.TimeMS) * time.Millisecond).Round(100*time.Millisecond))
	if spent.Tokens > 0 {
		cost += fmt.Sprintf(", %d tokens", spent.Tokens)
	}
	return append([]string{
		fmt.Sprintf("audit %d of commit %.12s: %s", state.Number, state.Commit, phase),
		fmt.Sprintf("passes:   %d, %d open", len(state.Passes), open),
		fmt.Sprintf("findings: %d%s", len(state.Findings), strings.Join(counts, "")),
		cost,
	}, details...)
}

// printAuditFindings lists those that wait first, and the gravest first among them.
func (a *app) printAuditFindings(root string, findings []*ledger.Finding, all bool) error {
	if len(findings) == 0 {
		return nil
	}
	rank := func(f *ledger.Finding) int {
		if f.Waits() {
			return f.Severity.Rank()
		}
		return 10 + f.Severity.Rank()
	}
	shown := slices.SortedStableFunc(slices.Values(findings), func(x, y *ledger.Finding) int { return rank(x) - rank(y) })
	if !all && len(shown) > mostFindings {
		defer a.notef("and %d more: cordon audit status --all", len(shown)-mostFindings)
		shown = shown[:mostFindings]
	}
	rows := [][]string{{"ID", "STATUS", "SEVERITY", "AT", "TITLE"}}
	for i, drift := range ledger.Drifts(root, shown) {
		f := shown[i]
		rows = append(rows, []string{f.ID, string(f.Status), string(f.Severity), f.Locator.String(), f.Title + findingRemarks(f, drift)})
	}
	return a.printTable(rows)
}

func findingRemarks(f *ledger.Finding, drift ledger.Drift) (remarks string) {
	add := func(when bool, remark string) {
		if when {
			remarks += "  [" + remark + "]"
		}
	}
	add(f.Escalated != "", "needs you: "+f.Escalated)
	add(f.DuplicateOf != "", "duplicate of "+f.DuplicateOf)
	add(f.Class != "", "class "+f.Class)
	add(f.NeedsProof() && f.Waits(), "has a check")
	if f.Status == ledger.Closed {
		add(true, "verifier: "+f.Independence.Words())
		add(!f.Fix.Landed, "not yet pending: cordon diff -b "+f.Fix.Box)
		return remarks
	}
	add(drift == ledger.Edited, "the file has changed")
	add(drift == ledger.Shifted, "the code has moved")
	add(drift == ledger.Gone, "the code has moved or changed: the quote is gone")
	if f.Fix != nil {
		add(true, "last fix: cordon diff -b "+f.Fix.Box)
	}
	return remarks
}
