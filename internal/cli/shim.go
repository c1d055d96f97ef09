package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/hostpath"
	"cordon/internal/shim"
	"cordon/internal/text"
	"cordon/internal/view"
)

type shimsJSON struct {
	Dir   string     `json:"dir"`
	Shims []shimJSON `json:"shims"`
}

type shimJSON struct {
	Program string `json:"program"`
	Path    string `json:"path"`
	Shell   bool   `json:"shell"`
	// Active says that PATH leads to it, or for a shell that SHELL names it.
	Active bool   `json:"active"`
	Cordon string `json:"cordon"`
	Broken bool   `json:"broken"` // that cordon is gone
}

func (a *app) shimCommand() *cobra.Command {
	var shell string
	install := &cobra.Command{
		Use:   "install [PROGRAM...]",
		Short: "Write a shim for each program, and a shell to name as SHELL",
		Example: `  cordon shim install npm make pytest
  cordon shim install --shell zsh`,
		RunE: func(_ *cobra.Command, programs []string) error { return a.installShims(shell, programs) },
	}
	install.Flags().StringVar(&shell, "shell", "bash", "the `NAME` of the shell that runs in the box")
	install.Flags().VarP(one(&a.flags.Run.Box, "NAME"), "box", "b", `the box that all shims use (default "harness")`)
	cmd := &cobra.Command{
		Use:   "shim",
		Short: "Send the commands of a harness that has no hooks to a box",
		Long: `Shims are scripts that stand in for programs on PATH, and for the shell, and run
them in the project's box for a harness. That guards against a careless agent. For
a hostile one, put the harness itself in a box with ` + "`cordon run`.",
		Example: "  cordon shim install npm make",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(install, &cobra.Command{
		Use:     "uninstall [PROGRAM...]",
		Short:   "Remove the shims of some programs, or all shims",
		Example: "  cordon shim uninstall make",
		RunE:    func(_ *cobra.Command, programs []string) error { return a.uninstallShims(programs) },
	}, &cobra.Command{
		Use:     "list",
		Short:   "List the shims, and whether PATH and SHELL lead to them",
		Example: "  cordon shim list --json",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.listShims() },
	})
	for _, sub := range cmd.Commands() {
		a.jsonFlag(sub)
	}
	return cmd
}

func shimDir() (shim.Dir, view.Host, error) {
	host, err := box.ThisHost()
	if box.Inside() {
		err = fault.New("this is inside a box, and shims are for the host").Hint("ask the user to run `cordon shim` outside")
	}
	return shim.Of(host.Home, os.Getenv), host, err
}

func (a *app) installShims(shell string, programs []string) error {
	dir, host, err := shimDir()
	if err != nil {
		return err
	}
	moved := func(variable string) string {
		if dir := os.Getenv(variable); filepath.IsAbs(dir) {
			return dir
		}
		return ""
	}
	to := shim.Target{Cordon: lastingPath(host.Self), Box: string(a.flags.Run.Box), State: moved("XDG_STATE_HOME"), Config: moved("XDG_CONFIG_HOME")}
	if err := dir.Install(to, shell, programs); err != nil {
		return err
	}
	for _, name := range append(programs, shell) {
		if _, err := shim.Real(name); err != nil {
			a.notef("%s is not on PATH, so its shim has nothing to run yet", name)
		}
	}
	if a.json {
		return a.listShims()
	}
	shims, err := dir.List()
	if err != nil {
		return err
	}
	at := slices.IndexFunc(shims, func(s shim.Shim) bool { return s.IsShell && s.Program == shell })
	if at < 0 {
		return fault.New("the shims in %s were removed meanwhile", dir).Hint("run this again")
	}
	a.notef("wrote %s; start the harness, and not your own shell, with:", text.Count(len(shims), "shim"))
	fmt.Fprintf(a.stdout, "export PATH=%s:\"$PATH\"\nexport SHELL=%s\n", text.Shell(string(dir)), text.Shell(shims[at].Path))
	a.note("this guards against a careless agent: the harness's file tools, and programs that it starts by other ways, stay on the host")
	a.note("for a hostile one, put the harness itself in a box: cordon run HARNESS")
	return nil
}

// lastingPath prefers the name that PATH has for this binary, which an upgrade
// keeps, to that of the file.
func lastingPath(self string) string {
	_, _ = thisProject() // so that no link there is taken, which a box could change
	if path, err := hostpath.Find("cordon"); err == nil {
		if file, _ := filepath.EvalSymlinks(path); file == self {
			return path
		}
	}
	return self
}

func (a *app) uninstallShims(programs []string) error {
	dir, _, err := shimDir()
	if err != nil {
		return err
	}
	removed, err := dir.Uninstall(programs)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.listShims()
	}
	a.notef("removed %s", text.Count(len(removed), "shim"))
	return nil
}

func (a *app) listShims() error {
	dir, _, err := shimDir()
	if err != nil {
		return err
	}
	shims, err := dir.List()
	if err != nil {
		return err
	}
	list, rows := shimsJSON{string(dir), []shimJSON{}}, [][]string{{"PROGRAM", "STATE", "SHIM"}}
	for _, s := range shims {
		_, gone := exec.LookPath(s.Cordon)
		j := shimJSON{s.Program, s.Path, s.IsShell, s.Active(a.given.Path), s.Cordon, gone != nil}
		state := "not first on PATH"
		if s.IsShell {
			j.Active, state = filepath.Clean(a.given.Shell) == s.Path, "not named by SHELL"
		}
		if j.Broken {
			state = "refuses: " + s.Cordon + " is gone"
		} else if j.Active {
			state = "active"
		}
		list.Shims, rows = append(list.Shims, j), append(rows, []string{s.Program, state, s.Path})
	}
	switch {
	case a.json:
		return a.printJSON(list)
	case len(shims) == 0:
		a.note("there are no shims; `cordon shim install PROGRAM...` writes some")
		return nil
	}
	return a.printTable(rows)
}
