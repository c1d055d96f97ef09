package cli

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/text"
)

type taskJSON struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Run         []string `json:"run"`
	Dir         string   `json:"dir"`
	TimeoutMS   int64    `json:"timeout_ms,omitempty"`
}

func (a *app) taskCommand() *cobra.Command {
	cmd := a.withRunFlags(&cobra.Command{
		Use:   "task [flags] [NAME [-- ARG...]]",
		Short: "Run one of the project's tasks in a box, or list them",
		Long: `Run the command of a [tasks.NAME] table in a box, with any ARGs after it. The
flags and the exit status are those of run. Without a name, list the tasks.`,
		Example: "  cordon task\n  cordon task test\n  cordon task test --rm -- -run TestLogin",
		Args:    cobra.ArbitraryArgs,
	})
	cmd.Flags().SetInterspersed(true)
	cmd.Flags().Lookup("json").Usage = "print the list, or the plan, as JSON"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return a.listTasks()
		}
		return a.task(args[0], args[1:], insists(cmd))
	}
	return cmd
}

func (a *app) task(name string, args []string, insists bool) error {
	// The repository chooses the command, so its name must not bring an agent's
	// hosts and keys into the box.
	a.flags.Run.Harness = cmp.Or(a.flags.Run.Harness, policy.NoHarness)
	return a.runChosen(insists, func(b *box.Box) ([]string, error) {
		tasks := b.Policy.Config.Tasks
		if tasks[name] == nil {
			err := fault.Usage("there is no task called %.100q", name)
			if len(tasks) == 0 {
				return nil, err.Hint("add [tasks.NAME] with run = [\"make\", \"test\"] to %s", policy.ProjectFile)
			}
			return nil, err.Hint("the nearest is %q; `cordon task` lists them", policy.Nearest(name, slices.Sorted(maps.Keys(tasks))))
		}
		task := *tasks[name]
		if a.flags.Limits.Timeout != 0 {
			task.Timeout = 0
		}
		return slices.Concat(task.Run, args), b.UseTask(task)
	})
}

func (a *app) listTasks() error {
	_, p, err := a.load()
	if err = cmp.Or(a.flagError, err); err != nil {
		return err
	}
	list, rows := []taskJSON{}, [][]string{{"TASK", "RUNS", "DESCRIPTION"}}
	for _, name := range slices.Sorted(maps.Keys(p.Config.Tasks)) {
		t := p.Config.Tasks[name]
		list = append(list, taskJSON{name, t.Description, t.Run, cmp.Or(string(t.Dir), "."), time.Duration(t.Timeout).Milliseconds()})
		rows = append(rows, []string{name, text.Shell(t.Run...), t.Description})
	}
	for _, line := range p.Notices() {
		a.note(line)
	}
	switch {
	case a.json:
		return a.printJSON(struct {
			Tasks []taskJSON `json:"tasks"`
		}{list})
	case len(list) == 0:
		a.notef("there are no tasks; add [tasks.NAME] to %s", policy.ProjectFile)
		return nil
	}
	return a.printTable(rows)
}
