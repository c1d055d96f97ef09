//go:build unix

package cli

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"cordon/internal/audit/ledger"
)

// BenchmarkAuditStatus has 10,000 findings, each with a body of 1 KB, in 500 files
// of 200 lines that have all been edited since.
func BenchmarkAuditStatus(b *testing.B) {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	b.Setenv("HOME", b.TempDir())
	b.Setenv("XDG_STATE_HOME", "")
	b.Setenv("XDG_CONFIG_HOME", "")
	b.Chdir(b.TempDir())
	project, err := thisProject()
	check(err)
	_, err = ledger.Create(project.AuditDir(), ledger.Header{Box: "default"})
	check(err)
	entries := []ledger.Entry{
		{Start: &ledger.Envelope{Role: ledger.Planner}},
		{Dispatch: "D-0001", Report: &ledger.Report{Verb: ledger.VerbPass, Title: "all", Paths: []string{"."}}},
		{Start: &ledger.Envelope{Role: ledger.Auditor, Target: "P-0001"}},
	}
	for i := range 10_000 {
		path, line := fmt.Sprintf("f%d.go", i/20), i%20+1
		if line == 1 {
			check(os.WriteFile(path, []byte(strings.Repeat("\tif err := step(ctx); err != nil { return }\n", 200)), 0o600))
		}
		entries = append(entries, ledger.Entry{Dispatch: "D-0002", Report: &ledger.Report{Verb: ledger.VerbFinding, Claim: &ledger.Claim{
			Title: fmt.Sprint("The error of step ", i, " is dropped"), Severity: ledger.Major, Locator: ledger.Locator{Path: path, Line: line, End: line},
			Quote: "{ return }", Body: strings.Repeat("Why so. ", 128),
		}}})
	}
	store, err := ledger.OpenStore(project.AuditDir())
	check(err)
	defer store.Close()
	for _, e := range entries {
		_, err := store.Write(e)
		check(err)
	}
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	check(err)
	defer null.Close()
	cpu := func() int64 {
		var used syscall.Rusage
		check(syscall.Getrusage(syscall.RUSAGE_SELF, &used))
		return used.Utime.Nano() + used.Stime.Nano()
	}
	for _, asJSON := range []bool{false, true} {
		b.Run(fmt.Sprint("json=", asJSON), func(b *testing.B) {
			out, errs := streamsOn(null, null)
			began := cpu()
			for b.Loop() {
				check((&app{stdout: out, stderr: errs, json: asJSON}).auditStatus(false))
			}
			b.ReportMetric(float64(cpu()-began)/1e6/float64(b.N), "cpu-ms/op")
		})
	}
}
