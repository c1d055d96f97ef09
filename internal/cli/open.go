package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"cordon/internal/box"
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
	command, source := f.command()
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
	env, err := toolEnviron(command, source)
	if err != nil {
		return err
	}
	a.stderr.status.end()
	if err := a.checkTool(command, source, env); err != nil {
		return err
	}
	// The tool takes over the terminal, the signals and the exit status. It
	// never starts among the copies, where the box chose the names.
	return syscall.Exec("/bin/sh", append([]string{"sh", "-c", command + ` "$@"`, "cordon"}, args...), env) //nolint:gosec // The user's own command.
}

// command returns the tool's command line, and the flag or variable that gives it.
func (f openFlags) command() (line, source string) {
	switch {
	case f.tool != "":
		return f.tool, "--diff"
	case f.editor != "":
		return f.editor, "--editor"
	case os.Getenv("VISUAL") != "":
		return os.Getenv("VISUAL"), "VISUAL"
	}
	return os.Getenv("EDITOR"), "EDITOR"
}

// toolEnviron returns the variables for the tool. One that a flag names may lie in the
// project, since the user has just typed it; a variable may be direnv's doing.
func toolEnviron(command, source string) ([]string, error) {
	if !strings.HasPrefix(source, "--") {
		if err := hostpath.CheckCommand(source); err != nil {
			return nil, err
		}
	}
	return hostpath.Environ(command)
}

// checkTool refuses a command that the shell could not start, with the shell's status.
// A line that is more than a program and its arguments is left to the shell.
func (a *app) checkTool(command, source string, env []string) error {
	program, _, _ := strings.Cut(strings.TrimSpace(command), " ")
	if strings.ContainsAny(command, ";&|()\n") || text.Shell(strings.TrimPrefix(program, "~")) != strings.TrimPrefix(program, "~") || strings.Contains(program, "=") {
		return nil
	}
	test := "command -v -- " + program + " || exit 127"
	if strings.Contains(program, "/") {
		test = fmt.Sprintf("[ -e %s ] || exit 127; [ -f %[1]s ] && [ -x %[1]s ] || exit 126", program)
	}
	probe := exec.Command("/bin/sh", "-c", test)
	probe.Env = env
	_ = probe.Run() // its status says it all
	const otherwise = "; `cordon open --print` names the folders, to open by other means"
	status := probe.ProcessState.ExitCode()
	switch onPath, err := exec.LookPath(program); {
	case status == box.StatusNotRunnable:
		a.printError(fault.New("%s, which %s names, is not a program", program, source).Hint("make it executable, or name another" + otherwise))
	case status != box.StatusNotFound:
		return nil
	case err == nil:
		a.printError(fault.New("%s, which %s names, is %s, where a box may write", program, source, onPath).Hint("name one that is installed elsewhere" + otherwise))
	default:
		a.printError(fault.New("%s, which %s names, is not found", program, source).Hint("install it, or name another" + otherwise))
	}
	return exitStatus(status)
}
