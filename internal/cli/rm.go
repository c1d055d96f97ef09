package cli

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/policy"
)

func (a *app) rmCommand() *cobra.Command {
	var force bool
	var projectDir string
	cmd := &cobra.Command{
		Use:     "rm BOX...",
		Short:   "Remove a box, and set its log aside",
		Example: "  cordon rm experiment",
		RunE:    func(_ *cobra.Command, names []string) error { return a.rm(names, projectDir, force) },
	}
	cmd.Flags().BoolVarP(&force, "force", "f", false, "remove it even if it has pending work or is damaged")
	cmd.Flags().StringVar(&projectDir, "project", "", "the box is that of the project at this `PATH`, which may be gone")
	a.boxFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) rm(names []string, projectDir string, force bool) error {
	if a.flags.Run.Box != "" {
		names = append(names, string(a.flags.Run.Box))
	}
	if len(names) == 0 {
		return fault.Usage("name the box to remove").Hint("`cordon ls` lists the boxes")
	}
	project, p, err := a.loadToLook()
	if err != nil {
		return err
	}
	if projectDir != "" {
		dir, err := filepath.Abs(projectDir)
		if err != nil {
			return err
		}
		project = box.ProjectAt(project.Host, dir)
	}
	removed := []string{}
	for _, name := range names {
		if slices.Contains(removed, name) {
			continue
		}
		if err := a.removeBox(project, *p, name, force); err != nil {
			return err
		}
		removed = append(removed, name)
	}
	return a.printDone(removedJSON{removed})
}

func (a *app) removeBox(project *box.Project, p policy.Policy, name string, force bool) error {
	if err := p.Box.UnmarshalText([]byte(name)); err != nil {
		return fault.Usage("%w", err)
	}
	b := project.Box(&p, a.note)
	if _, err := os.Lstat(b.Path); errors.Is(err, os.ErrNotExist) {
		if a.command.Flags().Changed("project") {
			return fault.Usage("the project at %s has no box called %s", project.Root, name).Hint("give the top of the project; `cordon ls --all` lists the boxes of every project")
		}
		return noSuchBox(b)
	}
	logDir, err := b.Erase(force)
	if err != nil {
		return err
	}
	if logDir != "" {
		logDir = "; its log is in " + logDir
	}
	a.notef("removed box %s of %s%s", name, project.Root, logDir)
	return nil
}
