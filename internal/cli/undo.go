package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/fault"
	"cordon/internal/text"
)

type undoJSON struct {
	Box     string       `json:"box"`
	Undone  string       `json:"undone"` // apply or discard
	Pending []changeJSON `json:"pending"`
}

func (a *app) undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "undo",
		Short:   "Take back the last apply or discard",
		Long:    "Take back the last apply or discard. The project gets back what it had,\nand the changes are pending again.",
		Example: "  cordon undo",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.editChanges(a.undo) },
	}
	a.boxFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) undo(b *box.Box, store *change.Store) error {
	undone, err := store.Undo()
	if changed, ok := errors.AsType[*change.ChangedError](err); ok {
		for _, path := range changed.Paths {
			a.notef("%s has changed since, on the host or in the box", path)
		}
		return fault.New("nothing was undone, as that would lose later work").Hint("put those paths back as they were, and try again")
	}
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(undoJSON{string(b.Name), undone.Action, changesJSON(undone.Changes)})
	}
	defer a.notef("took back the last %s: %s pending again", undone.Action, text.Count(len(undone.Changes), "change"))
	return a.printChanges(undone.Changes, nil)
}
