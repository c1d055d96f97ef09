package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/internal/hostpath"
	"cordon/internal/review"
	"cordon/internal/text"
)

// mostOpened is how many files an editor is given. Past that it gets their folder.
const mostOpened = 100

type openFlags struct {
	ignored, print bool
	editor, tool   string
}

type openJSON struct {
	Old   string   `json:"old"`
	New   string   `json:"new"`
	Files []string `json:"files"`
}

func (a *app) openCommand() *cobra.Command {
	var f openFlags
	cmd := &cobra.Command{
		Use:   "open [PATH...]",
		Short: "Open copies of a box's changed files in your editor or diff tool",
		Long: `Open read-only copies of a box's changed files in $VISUAL or $EDITOR, or give a
diff tool two folders, before and after. Held paths and links are left out.`,
		Example: "  cordon open\n  cordon open --diff meld\n  cordon open --editor 'code -n' src",
		RunE:    func(_ *cobra.Command, paths []string) error { return a.open(paths, f) },
	}
	cmd.Flags().StringVar(&f.editor, "editor", "", "give the files to this `COMMAND`")
	cmd.Flags().StringVar(&f.tool, "diff", "", "give the two folders to this `COMMAND`")
	cmd.Flags().BoolVar(&f.print, "print", false, "only print the two folders")
	a.changeFlags(cmd, &f.ignored)
	cmd.Flags().Lookup("json").Usage = "as --print, in JSON"
	return cmd
}

func (a *app) open(paths []string, f openFlags) error {
	command := cmp.Or(f.tool, f.editor, os.Getenv("VISUAL"), os.Getenv("EDITOR"))
	switch f.print = f.print || a.json; {
	case f.editor != "" && f.tool != "", f.print && f.editor+f.tool != "":
		return fault.Usage("choose one of --editor, --diff and --print")
	case command == "" && !f.print:
		return fault.Usage("no editor is set").Hint("set VISUAL or EDITOR, or pass --editor COMMAND or --diff COMMAND")
	}
	b, set, _, err := a.readChanges(paths, f.ignored)
	if err != nil {
		return err
	}
	defer set.Close()
	if len(set.Changes) == 0 && !a.json {
		return a.noFiles(b)
	}
	// They outlive this command, since a graphical editor returns at once.
	copies, err := review.Copy(set, filepath.Join(b.Path, "open"))
	if err != nil {
		return err
	}
	for i, left := range copies.LeftOut {
		if i == mostListed {
			a.notef("left out %s", text.Count(len(copies.LeftOut)-i, "more path"))
			break
		}
		a.notef("left out %s (%s)", left.Path, left.Why)
	}
	args := copies.Files
	switch {
	case a.json:
		return a.printJSON(openJSON{copies.Old, copies.New, append([]string{}, copies.Files...)})
	case f.print:
		_, err := fmt.Fprintf(a.stdout, "%s\n%s\n", copies.Old, copies.New)
		return err
	case f.tool != "" && copies.Count > 0:
		args = []string{copies.Old, copies.New}
	case len(args) == 0:
		a.notef("no file to open; see `cordon diff%s`", a.inBox(b))
		return nil
	case len(args) > mostOpened:
		args = []string{copies.New}
	}
	a.stderr.status.end()
	// The tool takes over the terminal, the signals and the exit status. It
	// never starts among the copies, where the box chose the names.
	return syscall.Exec("/bin/sh", append([]string{"sh", "-c", command + ` "$@"`, "cordon"}, args...), hostpath.Environ()) //nolint:gosec // The user's own command.
}
