package cli

import (
	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/text"
)

type discardJSON struct {
	Box       string       `json:"box"`
	Discarded []changeJSON `json:"discarded"`
}

func (a *app) discardCommand() *cobra.Command {
	var ignored bool
	cmd := &cobra.Command{
		Use:     "discard [PATH...]",
		Short:   "Drop a box's changes",
		Example: "  cordon discard\n  cordon discard --ignored node_modules",
		RunE: func(_ *cobra.Command, paths []string) error {
			return a.editChanges(func(b *box.Box, store *change.Store) error { return a.discard(b, store, paths, ignored) })
		},
	}
	a.changeFlags(cmd, &ignored)
	return cmd
}

func (a *app) discard(b *box.Box, store *change.Store, paths []string, ignored bool) error {
	opts, err := chooseChanges(b, paths, ignored)
	if err != nil {
		return err
	}
	plan, err := store.Discard(opts)
	if err != nil {
		return err
	}
	defer plan.Close()
	if err := plan.Commit(); err != nil {
		return err
	}
	if a.json {
		return a.printJSON(discardJSON{string(b.Name), changesJSON(plan.Chosen)})
	}
	if len(plan.Chosen) == 0 {
		a.note("nothing to discard")
		return nil
	}
	defer a.notef("discarded %s; to take that back: cordon undo%s", text.Count(len(plan.Chosen), "change"), a.inBox(b))
	return a.printChanges(plan.Chosen, nil)
}
