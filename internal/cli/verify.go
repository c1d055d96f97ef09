package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/journal"
	"cordon/internal/text"
)

func (a *app) verifyCommand() *cobra.Command {
	var given trustFlags
	cmd := &cobra.Command{
		Use:   "verify [DIR | ARCHIVE]",
		Short: "Check a box's log, or an exported archive, against its seal",
		Long: `Check every record of a box's log, or of the log in DIR, against its seal and
your own keys, or those of --signers. The key inside a seal is never trusted.
Exits 1 and names the first bad record if anything was changed. Of an ARCHIVE
from cordon export, it checks every member too, and extracts nothing.`,
		Example: `  cordon verify
  cordon verify --signers allowed_signers evidence.tar.gz
  cordon verify --signers token.pub --roots piv-ca.pem --level hardware`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return a.verify(args, given) },
	}
	given.add(cmd)
	a.boxFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) verify(args []string, given trustFlags) error {
	if len(args) == 1 && namesArchive(args[0]) {
		return a.verifyArchive(args[0], given)
	}
	trust, err := given.trust()
	if err != nil {
		return err
	}
	dir, err := a.logDir(args)
	if err != nil {
		return err
	}
	report, err := journal.VerifyDir(dir, trust)
	if errors.Is(err, fs.ErrNotExist) {
		report.Problem = &journal.Problem{Record: 1, Reason: "there is no log in " + dir}
		if len(args) == 0 {
			defer a.note("a box has no log until its first `cordon run`; if it has had one, the log was removed")
		} else {
			defer a.note(nameALog + ", or an archive; for a box, use -b NAME")
		}
	} else if err != nil {
		return err
	}
	if a.json {
		err = a.printJSON(struct {
			OK bool `json:"ok"`
			journal.Report
		}{report.Problem == nil, report})
	} else {
		_, err = fmt.Fprint(a.stdout, describeVerdict(report))
	}
	if err == nil && report.Problem != nil {
		return a.failVerify(report, given)
	}
	return err
}

// failVerify follows a verdict of no. Someone else's evidence always gets one at first.
func (a *app) failVerify(r journal.Report, given trustFlags) error {
	if r.Stranger && len(given.signers) == 0 {
		a.note("only your own keys are trusted; ask whoever sealed this for their public key, and name it with --signers FILE")
	}
	return exitStatus(statusNo)
}

func describeVerdict(r journal.Report) string {
	if p := r.Problem; p != nil {
		return fmt.Sprintf("FAILED at record %d: %s\n", p.Record, text.Escape(p.Reason))
	}
	out := fmt.Sprintf("ok: %s, sealed %s\nhead: %s\nkey: %s (%s)\n",
		text.Count(int(r.Records), "record"), text.Escape(r.Sealed), r.Head, r.Key, text.Escape(r.Level))
	if r.Signer != "" {
		out += "signer: " + text.Escape(r.Signer) + "\n"
	}
	if r.Claimed != "" {
		out += fmt.Sprintf("not believed: the seal claims the level %s, but %s\n", text.Escape(r.Claimed), text.Escape(r.Proof))
	} else if r.Proof != "" {
		out += "proof: " + text.Escape(r.Proof) + "\n"
	}
	for _, e := range r.Earlier {
		out += fmt.Sprintf("earlier key: %s (%s), up to record %d\n", text.Escape(e.Key), text.Escape(e.Level), e.Records)
	}
	if r.Unattested > 0 {
		var stretches []string
		for _, s := range r.Stretches {
			stretches = append(stretches, describeStretch(s))
		}
		out += fmt.Sprintf("unattested: %s, sealed only after a crash (%s)\n", text.Count(int(r.Unattested), "record"), strings.Join(stretches, ", "))
	}
	out += describeUncontained(r)
	if r.Assertions > 0 {
		out += fmt.Sprintf("asserted, not measured: the layers of %s, signed by worker key %s\n", text.Count(int(r.Assertions), "box"), strings.Join(r.WorkerKeys, ", "))
	}
	if r.Pending > 0 {
		out += fmt.Sprintf("not sealed yet: %s of a run in progress\n", text.Count(int(r.Pending), "record"))
	}
	return out
}

func describeStretch(s journal.Stretch) string {
	if s.First == s.Last {
		return fmt.Sprintf("record %d", s.First)
	}
	return fmt.Sprintf("records %d-%d", s.First, s.Last)
}
