package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/suggest"
	"cordon/internal/text"
)

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a cordon.toml that fits this project",
		Long: `Write a short cordon.toml that allows the package registries which the project's
lock files call for. It never replaces a file, and trusts nothing by itself.`,
		Example: "  cordon init && cordon trust",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.initProject() },
	}
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) initProject() error {
	project, err := thisProject()
	if err != nil {
		return err
	}
	if err := project.Check(); err != nil {
		return err
	}
	path, needs := filepath.Join(project.Root, policy.ProjectFile), suggest.Needs(os.DirFS(project.Root))
	if err := writeNew(path, suggest.Starter(needs)); errors.Is(err, fs.ErrExist) {
		return fault.New("%s is already there, and stays as it is", path).Hint("`cordon policy suggest` has lines to add to it")
	} else if err != nil {
		return err
	}
	if len(needs) > 0 {
		defer a.note("next: cordon trust, which lets the file allow those hosts")
	}
	if a.json {
		return a.printJSON(struct {
			Path  string         `json:"path"`
			Allow []suggest.Need `json:"allow"`
		}{path, append([]suggest.Need{}, needs...)})
	}
	out := "wrote " + text.Escape(path) + "\n"
	for _, n := range needs {
		out += fmt.Sprintf("  allow %s, for %s\n", n.Preset, n.File)
	}
	if len(needs) == 0 {
		out += "  it allows no host, since no lock file was found\n"
	}
	_, err = fmt.Fprint(a.stdout, out)
	return err
}

// writeNew makes a file where there is nothing, not even a link.
func writeNew(path, content string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
