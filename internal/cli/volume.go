package cli

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/text"
)

type volumeJSON struct {
	Name    string     `json:"name"`
	Path    string     `json:"path,omitempty"` // absent if the configuration no longer has it
	Created *time.Time `json:"created"`        // null until a box has used it
	Bytes   int64      `json:"bytes"`
	InUse   bool       `json:"in_use"`
}

func (a *app) volumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "volume",
		Short:   "List or remove the project's volumes, which outlive its boxes",
		Example: "  cordon volume ls\n  cordon volume rm build-cache",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	ls := &cobra.Command{
		Use: "ls", Short: "List the project's volumes", Example: "  cordon volume ls --json", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.listVolumes() },
	}
	rm := &cobra.Command{
		Use: "rm NAME...", Short: "Delete volumes, with all that is in them", Example: "  cordon volume rm build-cache", Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, names []string) error { return a.removeVolumes(names) },
	}
	a.jsonFlag(ls)
	a.jsonFlag(rm)
	cmd.AddCommand(ls, rm)
	return cmd
}

func (a *app) listVolumes() error {
	project, p, err := a.load()
	if err != nil {
		return err
	}
	store := project.Volumes()
	names, err := store.Names()
	if err != nil {
		return err
	}
	names = slices.AppendSeq(names, maps.Keys(p.Config.Volumes))
	slices.Sort(names)
	list, rows := []volumeJSON{}, [][]string{{"VOLUME", "PATH", "SIZE", "STATE"}}
	for _, name := range slices.Compact(names) {
		j, state := volumeJSON{Name: name, Bytes: store.Size(name), InUse: store.InUse(name)}, "idle"
		if p.Config.Volumes[name] != nil {
			j.Path = p.VolumePath(name)
		}
		switch v, err := store.Read(name); {
		case errors.Is(err, os.ErrNotExist):
			state = "not made yet"
		case err != nil:
			state = "unreadable"
			a.note(err.Error())
		default:
			if j.Created = &v.Created; j.InUse {
				state = "in use"
			}
		}
		list, rows = append(list, j), append(rows, []string{name, cmp.Or(j.Path, "(not configured)"), text.Size(j.Bytes), state})
	}
	switch {
	case a.json:
		return a.printJSON(struct {
			Volumes []volumeJSON `json:"volumes"`
		}{list})
	case len(list) == 0:
		a.note("this project has no volumes")
		return nil
	}
	return a.printTable(rows)
}

// removeVolumes reads no configuration, so it works whatever state that is in.
func (a *app) removeVolumes(names []string) error {
	project, err := thisProject()
	if err != nil {
		return err
	}
	known, err := project.Volumes().Names()
	if err != nil {
		return err
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for _, name := range names {
		if slices.Contains(known, name) {
			continue
		}
		hint := "it has none that a box has used"
		if near := policy.Nearest(name, known); near != "" {
			hint = "the nearest is " + near + "; `cordon volume ls` lists them"
		}
		return fault.Usage("this project has no volume called %.100q", name).Hint("%s", hint)
	}
	for _, name := range names {
		if err := project.Volumes().Remove(name); err != nil {
			return err
		}
		a.notef("removed volume %s", name)
	}
	return a.printDone(removedJSON{names})
}
