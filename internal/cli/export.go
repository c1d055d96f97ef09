package cli

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/bundle"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/page"
	"cordon/internal/text"
)

type exportFlags struct{ html, force, ignored bool }

type exportJSON struct {
	Box       string            `json:"box"`
	File      string            `json:"file"`
	Format    string            `json:"format"`
	Statement *bundle.Statement `json:"statement,omitempty"`
}

func (a *app) exportCommand() *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export FILE",
		Short: "Write a box's evidence to one archive, or one web page",
		Long: `Write one tar archive with the box's log, seal, policies and patches, and an
in-toto statement. cordon verify checks it on any machine. It is compressed with
gzip unless FILE ends in .tar. With --html, write a page to read instead.`,
		Example: "  cordon export evidence.tar.gz\n  cordon export --html evidence.html",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.export(args[0], f) },
	}
	cmd.Flags().BoolVar(&f.html, "html", false, "write a self-contained page with a timeline and the diff")
	cmd.Flags().BoolVarP(&f.force, "force", "f", false, "replace FILE even if it is not an earlier export")
	a.changeFlags(cmd, &f.ignored)
	return cmd
}

func (a *app) export(path string, f exportFlags) error {
	if err := checkExportTarget(path, f.force, isBoxExport); err != nil {
		return err
	}
	b, exists, err := a.openBox()
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(b.Path, journal.LogFile)); !exists || err != nil {
		return fault.New("box %s has no log, so there is nothing to export", b.Name).Hint("`cordon run` starts one")
	}
	pending, err := a.spoolPending(f.ignored)
	if err != nil {
		return err
	}
	defer pending.file.Close()
	var checks page.Checks
	if f.html {
		checks = a.pageChecks(b)
	}
	// The draft is made last: in the project, it could show among the changes.
	draft, err := os.CreateTemp(filepath.Dir(path), ".cordon-export-")
	if err != nil {
		return cannotExport(path, err)
	}
	defer func() { _, _ = draft.Close(), os.Remove(draft.Name()) }()
	out, done := bufio.NewWriterSize(draft, 64<<10), exportJSON{Box: string(b.Name), File: path, Format: "tar.gz"}
	var problem *journal.Problem
	if strings.HasSuffix(strings.ToLower(path), ".tar") {
		done.Format = "tar"
	}
	if f.html {
		done.Format = "html"
		problem, err = writePage(out, b, pending, checks)
	} else {
		done.Statement, err = writeArchive(out, b, pending, done.Format != "tar")
	}
	if err != nil {
		return err
	}
	if err := errors.Join(out.Flush(), draft.Sync()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	a.warnOfExposed(b)
	if err := a.reportExport(done); err != nil || problem == nil {
		return err
	}
	return fault.New("the log fails its check at record %d, and the page says so: %s", problem.Record, problem.Reason).
		Hint("`cordon log%s` shows its records", a.inBox(b))
}

func cannotExport(path string, err error) error {
	return fault.Usage("cannot write %s: %w", path, errors.Unwrap(err)).Hint("name a file in a directory that exists, and that you may write to")
}

// warnOfExposed names the secrets whose values a run could have written to a
// file. Export does not have the values, and a patch has to be exact.
func (a *app) warnOfExposed(b *box.Box) {
	var names []string
	for r, err := range journal.Read(b.Path) {
		if err != nil {
			break // the log's check has reported it
		}
		switch e := r.Event.(type) {
		case journal.Start:
			names = append(names, e.Exposed...)
		case journal.Up:
			names = append(names, e.Exposed...)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > 0 {
		a.notef("warning: the box had the value of %s, and patches are not redacted; read them before you pass this on", strings.Join(names, ", "))
	}
}

func (a *app) reportExport(done exportJSON) error {
	if a.json {
		return a.printJSON(done)
	}
	if done.Statement == nil {
		a.note("wrote " + done.File)
		return nil
	}
	p := done.Statement.Predicate
	for _, line := range archiveGaps(p) {
		a.note(line)
	}
	a.notef("wrote %s with %s and %s; to check it: cordon verify %s", done.File,
		text.Count(p.Runs, "run"), text.Count(p.Pending.Changes, "pending change"), text.Shell(done.File))
	if strings.HasPrefix(strings.ToLower(filepath.Ext(done.File)), ".htm") {
		a.note("warning: despite its name, that is an archive; for a page, add --html")
	}
	return nil
}

// checkExportTarget keeps a slip of the hand from costing a file.
func checkExportTarget(path string, force bool, isExport func(f *os.File, size int64) bool) error {
	info, err := os.Lstat(path)
	switch {
	case path == "" || path == "-":
		return fault.Usage("export needs the name of a file")
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return cannotExport(path, err)
	case !info.Mode().IsRegular():
		return fault.Usage("%s is not a regular file", path).Hint("name the file to write, such as evidence.tar.gz or evidence.html")
	case force || info.Size() == 0:
		return nil
	}
	if f, err := os.Open(path); err == nil {
		defer f.Close()
		if isExport(f, info.Size()) {
			return nil
		}
	}
	return fault.Usage("%s exists, and is not an earlier export", path).Hint("choose another name, or replace it with --force")
}

func isBoxExport(f *os.File, size int64) bool {
	opening, _ := io.ReadAll(io.LimitReader(f, int64(len(page.Opening))))
	return string(opening) == page.Opening || bundle.Looks(f, size)
}

func checkOwnLog(b *box.Box) (journal.Report, error) {
	trust, err := ownTrust()
	if err != nil {
		return journal.Report{}, err
	}
	return journal.VerifyDir(b.Path, trust)
}

func writeArchive(out io.Writer, b *box.Box, pending *spooled, compress bool) (s *bundle.Statement, err error) {
	log, err := b.OpenLog() // after a crash, this marks what is unattested
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	if report, err := checkOwnLog(b); err != nil {
		return nil, err
	} else if p := report.Problem; p != nil {
		return nil, fault.New("the log fails its check at record %d, so no archive of it would pass: %s", p.Record, p.Reason).
			Hint("with --html, export writes a page that shows the log as it is")
	}
	return bundle.Write(out, bundle.Source{Box: string(b.Name), Dir: b.Path, Log: log, Patch: pending.patch, Pending: pending.Pending}, compress)
}
