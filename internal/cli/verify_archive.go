package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"cordon/internal/bundle"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/text"
)

// namesArchive leaves out the files of a log: who names one means its folder.
func namesArchive(path string) bool {
	info, err := os.Stat(path)
	name := filepath.Base(path)
	return err == nil && info.Mode().IsRegular() && name != journal.LogFile && name != journal.SealFile
}

func (a *app) verifyArchive(path string, given trustFlags) error {
	trust, err := given.trust()
	if err != nil {
		return err
	}
	if a.flags.Run.Box != "" {
		return fault.Usage("name a box or an archive, not both")
	}
	f, size, err := openSized(path)
	if err != nil {
		return err
	}
	defer f.Close()
	report, err := bundle.Verify(f, size, func(seal []byte, log io.Reader) (journal.Report, error) {
		return journal.VerifyStream(log, bytes.NewReader(seal), trust)
	})
	if err != nil {
		return err
	}
	switch {
	case a.json:
		err = a.printJSON(describeArchiveJSON(report))
	case report.Problem != nil:
		_, err = fmt.Fprintln(a.stdout, "FAILED:", text.Escape(report.Problem.Error()))
	default:
		_, err = fmt.Fprint(a.stdout, describeVerdict(report.Log), describeStatement(report.Statement))
	}
	if err == nil && report.Problem != nil {
		return a.failVerify(report.Log, given)
	}
	return err
}

func openSized(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	f, err := os.Open(path)
	return f, info.Size(), err
}

type archiveJSON struct {
	OK      bool                `json:"ok"`
	Problem *archiveProblemJSON `json:"problem,omitempty"`
	journal.Report
	Statement *bundle.Statement `json:"statement,omitempty"`
}

type archiveProblemJSON struct {
	bundle.Problem
	Record int64 `json:"record,omitempty"`
}

func describeArchiveJSON(r bundle.Report) archiveJSON {
	j := archiveJSON{OK: r.Problem == nil, Report: r.Log, Statement: r.Statement}
	if r.Problem != nil {
		if j.Problem = (&archiveProblemJSON{Problem: *r.Problem}); r.Log.Problem != nil {
			j.Problem.Record = r.Log.Problem.Record
		}
	}
	return j
}

func describeStatement(s *bundle.Statement) string {
	p := s.Predicate
	lines := []string{fmt.Sprintf("box: %s, %s, %s pending", p.Box, text.Count(p.Runs, "run"), text.Count(p.Pending.Changes, "change"))}
	for _, r := range s.Subject {
		lines = append(lines, fmt.Sprintf("patch: %s, sha256 %s", r.Name, r.Digest.SHA256))
	}
	for _, r := range p.Policies {
		lines = append(lines, "policy: "+r.Name)
	}
	out := ""
	for _, line := range append(lines, archiveGaps(p)...) {
		out += text.Escape(line) + "\n"
	}
	return out
}

// archiveGaps says what a reader might expect of an archive, and will not find.
func archiveGaps(p bundle.Predicate) (lines []string) {
	if p.RunsWithoutPolicy > 0 {
		lines = append(lines, fmt.Sprintf("not included: the policy of %s, of which the log has only the digest", text.Count(p.RunsWithoutPolicy, "run")))
	}
	if p.AppliesWithoutPatch > 0 {
		lines = append(lines, fmt.Sprintf("not included: the patch of %s, of which the log has only the digest", text.Count(p.AppliesWithoutPatch, "apply record")))
	}
	if p.Pending.Commits > 0 {
		lines = append(lines, fmt.Sprintf("not included: %s; %s has the files as they stand", text.Count(p.Pending.Commits, "pending commit"), bundle.PatchFile))
	}
	if p.Pending.Live {
		lines = append(lines, "the box was in use, so "+bundle.PatchFile+" may show work half done")
	}
	return lines
}
