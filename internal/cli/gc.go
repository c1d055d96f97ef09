package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"cordon/internal/backend/container"
	"cordon/internal/backend/kubernetes"
	"cordon/internal/box"
	"cordon/internal/text"
)

type sweptJSON struct {
	Box     string `json:"box,omitempty"`
	Project string `json:"project,omitempty"`
	Log     string `json:"log,omitempty"`
	Removed bool   `json:"removed"`
	Reason  string `json:"reason,omitempty"` // for keeping it
}

type prunedJSON struct {
	Box     string `json:"box"`
	Project string `json:"project"`
	Files   int    `json:"files"`
}

func (a *app) gcCommand() *cobra.Command {
	var dryRun, undo bool
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Free old boxes and logs, never pending work",
		Long: `Remove the boxes, of all projects, that nobody has used for 30 days and that hold
no pending work. The log of a removed box is set aside, and goes 30 days later.
From the boxes that stay, prune the kept output and applied patches of that age.
Also remove the containers and Kubernetes Jobs that a crash has left.`,
		Example: "  cordon gc --keep 7d --dry-run",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.gc(dryRun, undo) },
	}
	cmd.Flags().Var(one(&a.flags.GC.Keep, "TIME"), "keep", "how long to keep what is unused (default 30d)")
	cmd.Flags().BoolVarP(&dryRun, "dry-run", "n", false, "only say what would go")
	cmd.Flags().BoolVar(&undo, "undo", false, "also free what undo would need, in every box")
	cmd.MarkFlagsMutuallyExclusive("undo", "dry-run")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) gc(dryRun, undo bool) error {
	project, p, err := a.loadToLook()
	if err != nil {
		return err
	}
	if undo {
		if err := box.ForgetUndo(project.Host, p, a.note); err != nil {
			return err
		}
		a.note("freed what undo would need")
	}
	// What has gone is reported, whatever else has failed.
	swept, failed := box.Collect(project.Host, p, dryRun, a.note)
	listed, pruned := []sweptJSON{}, []prunedJSON{}
	var rows [][]string
	containers, err := container.Sweep(p, project.Host.State, dryRun)
	failed = errors.Join(failed, err)
	for _, name := range containers {
		rows = append(rows, []string{map[bool]string{false: "removed", true: "would remove"}[dryRun], "container " + name + ", whose supervisor has gone"})
	}
	jobs := kubernetes.Sweep(p, project.Host.State, dryRun)
	for _, j := range jobs {
		row := []string{map[bool]string{false: "removed", true: "would remove"}[dryRun], "job " + j.Name + ", whose supervisor has gone"}
		if j.Reason != "" {
			row = []string{"kept", row[1] + ": " + j.Reason}
		}
		rows = append(rows, row)
	}
	for _, s := range swept {
		if s.Pruned > 0 {
			verb := "pruned"
			if dryRun {
				verb = "would prune"
			}
			pruned = append(pruned, prunedJSON{string(s.Box.Name), s.Box.Root, s.Pruned})
			rows = append(rows, []string{verb, text.Count(s.Pruned, "file") + " of output and applied patches in " + boxOfProject(s.Box)})
			continue
		}
		j, verb, what := sweptJSON{Log: s.Log, Removed: s.Kept == nil && !dryRun}, "removed", "log "+s.Log
		if s.Box != nil {
			j.Box, j.Project = string(s.Box.Name), s.Box.Root
			what = boxOfProject(s.Box)
		}
		if s.Kept != nil {
			j.Reason, verb = s.Kept.Error(), "kept"
			what += ": " + j.Reason
		} else if dryRun {
			verb = "would remove"
		}
		listed, rows = append(listed, j), append(rows, []string{verb, what})
	}
	switch {
	case a.json:
		return errors.Join(failed, a.printJSON(struct {
			Old        []sweptJSON        `json:"old"`
			Pruned     []prunedJSON       `json:"pruned,omitempty"`
			Containers []string           `json:"containers,omitempty"`
			Jobs       []kubernetes.Swept `json:"jobs,omitempty"`
		}{listed, pruned, containers, jobs}))
	case len(rows) == 0 && !undo && failed == nil:
		a.note("nothing is old enough to go")
	}
	return errors.Join(failed, a.printTable(rows))
}

// boxOfProject names a box. Only a readable box.json tells whose it is.
func boxOfProject(b *box.Box) string {
	return "box " + string(b.Name) + " of " + cmp.Or(b.Root, "an unknown project")
}
