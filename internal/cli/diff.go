package cli

import (
	"bufio"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/change/patch"
	"cordon/internal/commits"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/text"
)

type diffFlags struct {
	ignored, stat, nameStatus, nul, noRenames, noPager, commits bool
}

type diffJSON struct {
	Box     string         `json:"box"`
	Digest  string         `json:"digest,omitempty"` // absent while a run goes on
	Changes []diffFileJSON `json:"changes"`
	workJSON
}

type diffFileJSON struct {
	changeJSON
	From        string   `json:"renamed_from,omitempty"`
	FromBase64  []byte   `json:"renamed_from_base64,omitempty"`
	Added       int      `json:"added"`
	Removed     int      `json:"removed"`
	Binary      bool     `json:"binary"`
	Warnings    []string `json:"warnings,omitempty"`
	Patch       string   `json:"patch,omitempty"`
	PatchBase64 []byte   `json:"patch_base64,omitempty"`
}

func (a *app) diffCommand() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff [PATH...]",
		Short: "Show a box's changes as a patch",
		Long: `Show a box's changes as a patch that git apply takes. Warnings, and the digest
that apply --digest checks, go to stderr.`,
		Example: "  cordon diff\n  cordon diff --stat src",
		RunE:    func(_ *cobra.Command, paths []string) error { return a.diff(paths, f) },
	}
	cmd.Flags().BoolVar(&f.stat, "stat", false, "count the changed lines of each file")
	cmd.Flags().BoolVar(&f.nameStatus, "name-status", false, "list each path after A, M, D or R")
	cmd.Flags().BoolVarP(&f.nul, "null", "z", false, "with --name-status: end each field with NUL, and quote nothing")
	cmd.Flags().BoolVar(&f.noRenames, "no-renames", false, "show a rename as a deletion and an addition")
	cmd.Flags().BoolVar(&f.commits, "commits", false, "show the box's commits and stashes, each with its patch")
	cmd.Flags().BoolVar(&f.noPager, "no-pager", false, "do not page")
	a.changeFlags(cmd, &f.ignored)
	return cmd
}

// differ shows one set of changes.
type differ struct {
	*app
	set      *change.Set
	work     commits.Work
	files    []patch.File
	format   patch.Format
	terminal bool
	colour   bool
}

func (a *app) diff(paths []string, f diffFlags) error {
	if f.stat && f.nameStatus || f.nul && !f.nameStatus {
		return fault.Usage("choose one of --stat and --name-status; -z goes with --name-status")
	}
	if f.commits && (f.stat || f.nameStatus || a.json || len(paths) > 0) {
		return fault.Usage("--commits shows whole commits as text, so it takes no paths and no other format")
	}
	b, set, busy, err := a.readChanges(paths, f.ignored)
	if err != nil {
		return err
	}
	defer set.Close()
	d := &differ{app: a, set: set, files: patch.Files(set, !f.noRenames), terminal: isTerminal(a.stdout)}
	if d.work, err = readWork(b, busy); err != nil {
		return err
	}
	d.colour = a.stdout.inColour()
	d.format = patch.Format{SHA256: b.PatchFormat().SHA256, Brief: d.terminal || a.json}
	write := d.writePatch
	switch {
	case a.json:
		return d.writeJSON(b, !f.stat && !f.nameStatus)
	case len(set.Changes) == 0 && d.work.Empty():
		last, _ := journal.LastRun(b.Path) // status reports a log that cannot be read
		a.note(nothingPending(b, last))
		return nil
	case f.commits:
		write = func(out *bufio.Writer) error { return d.writeCommits(b, out) }
	case f.stat:
		write = d.writeStat
	case f.nameStatus:
		write = func(out *bufio.Writer) error { return d.writeNames(out, f.nul) }
	}
	if err := a.page(!f.noPager, write); err != nil {
		return err
	}
	for _, line := range workLines(d.work, set) {
		a.note(line)
	}
	if len(d.work.Commits) > 0 && !f.commits {
		a.notef("a commit can hold more than the files do now; to read each one: cordon diff%s --commits", a.inBox(b))
	}
	digest, err := d.digest()
	if digest != "" {
		a.note("digest " + digest)
	}
	return err
}

// digest is taken after the changes are shown, and only if they have not moved:
// a running box could otherwise show one thing and have another digested.
func (d *differ) digest() (digest string, err error) {
	if d.set.Settled() {
		digest, err = d.set.Digest(d.work.Identity())
	}
	if !d.set.Stable() {
		d.note("the box is in use, and its changes may have moved on while they were shown, so they have no digest")
		return "", nil
	}
	return digest, err
}

// each compares one file at a time, so that memory does not grow with the set.
func (d *differ) each(show func(*patch.Diff) error) error {
	for _, f := range d.files {
		diff, err := patch.Compare(d.set, f)
		if err != nil {
			return err
		}
		err = show(diff)
		if diff.Close(); err != nil {
			return err
		}
	}
	return nil
}

// Colours, as parameters of the terminal's SGR sequence.
const (
	sgrBold    = "1"
	sgrRed     = "31"
	sgrGreen   = "32"
	sgrCyan    = "36"
	sgrWarning = "1;33"
)

// paint makes text fit for where it is going.
func (d *differ) paint(sgr, s string) string {
	if d.terminal {
		s = text.EscapeLines(s)
	}
	if !d.colour || sgr == "" || s == "" {
		return s
	}
	return "\x1b[" + sgr + "m" + s + "\x1b[m"
}

// warn puts a file's notes where its reader is looking: on a terminal among
// the lines of the patch, and otherwise on stderr.
func (d *differ) warn(out *bufio.Writer, diff *patch.Diff) {
	for _, note := range diff.Notes {
		if line := "warning: " + diff.Path + ": " + note; d.terminal {
			_, _ = out.WriteString(d.paint(sgrWarning, text.Escape(line)) + "\n") // Flush reports it
		} else {
			d.note(line)
		}
	}
}

func (d *differ) writePatch(out *bufio.Writer) error {
	colours := [...]string{patch.Header: sgrBold, patch.Range: sgrCyan, patch.Added: sgrGreen, patch.Removed: sgrRed}
	return d.each(func(diff *patch.Diff) (failed error) {
		d.warn(out, diff)
		err := diff.Write(d.format, func(kind patch.Kind, line string) {
			_, _ = out.WriteString(d.paint(colours[kind], line)) // the next write fails too
			failed = out.WriteByte('\n')
		})
		if err != nil {
			return err
		}
		return failed
	})
}

func (d *differ) writeJSON(b *box.Box, withPatch bool) error {
	j := diffJSON{Box: string(b.Name), Changes: []diffFileJSON{}, workJSON: describeWork(d.work)}
	err := d.each(func(diff *patch.Diff) (err error) {
		file := diffFileJSON{changeJSON: describeChange(diff.Change), Added: diff.Added, Removed: diff.Removed, Binary: diff.Binary, Warnings: diff.Notes}
		if diff.From != nil {
			file.Status, file.From, file.FromBase64 = "renamed", diff.From.Path, unlessUTF8(diff.From.Path)
		}
		if withPatch {
			var lines strings.Builder
			err = diff.Write(d.format, func(_ patch.Kind, line string) { lines.WriteString(line + "\n") })
			file.Patch, file.PatchBase64 = lines.String(), unlessUTF8(lines.String())
		}
		j.Changes = append(j.Changes, file)
		return err
	})
	if err == nil {
		j.Digest, err = d.digest()
	}
	if err != nil {
		return err
	}
	return d.printJSON(j)
}
