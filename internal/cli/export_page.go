package cli

import (
	"fmt"
	"io"
	"os"
	"slices"

	"cordon/internal/box"
	"cordon/internal/bundle"
	"cordon/internal/journal"
	"cordon/internal/page"
	"cordon/internal/text"
	"cordon/internal/timeline"
)

// writePage also shows a log that fails its check, and returns why it does.
func writePage(out io.Writer, b *box.Box, pending *spooled, checks page.Checks) (*journal.Problem, error) {
	const maxApplies = 20
	report, err := checkOwnLog(b)
	if err != nil {
		return nil, err
	}
	kept := bundle.Kept(b.Path)
	p := page.Page{Box: string(b.Name), Project: b.Root, Report: report, Log: new(timeline.Overview), Pending: pending.Changes, Policy: kept.Policy}
	p.Checks = checks
	p.Patches = []page.Patch{{Title: "Pending", Text: pending.patch, Warnings: append(archiveGaps(bundle.Predicate{Pending: pending.Pending}), pending.warnings...)}}

	var applies []journal.Record
	earlier := 0
	for r, err := range journal.Read(b.Path) {
		if err != nil && report.Problem == nil {
			return nil, err
		}
		// Records that came after the check must not stand under its verdict.
		if err != nil || report.Problem == nil && r.Seq > report.Records+report.Pending {
			break
		}
		p.Log.Add(r)
		if e, ok := r.Event.(journal.Apply); ok && e.Count > 0 {
			if applies = append(applies, r); len(applies) > maxApplies {
				applies, earlier = applies[1:], earlier+1
			}
		}
	}
	for _, r := range slices.Backward(applies) {
		applied := page.Patch{Title: fmt.Sprintf("Applied at record %d", r.Seq)}
		if f, err := os.Open(kept.Applied(r.Event.(journal.Apply).Digest)); err == nil {
			defer f.Close()
			applied.Text = f
		} else {
			applied.Warnings = []string{"Its patch is not kept."}
		}
		p.Patches = append(p.Patches, applied)
	}
	if earlier > 0 {
		p.Patches = append(p.Patches, page.Patch{Title: "Applied earlier", Warnings: []string{"Left out: " + text.Count(earlier, "patch")}})
	}
	return report.Problem, page.Write(out, p)
}
