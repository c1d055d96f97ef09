package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/fault"
)

type undoJSON struct {
	Box     string       `json:"box"`
	Undone  string       `json:"undone"` // apply or discard
	Pending []changeJSON `json:"pending"`
	Branch  string       `json:"branch,omitempty"` // that was moved back or removed
	workJSON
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
	undone, err := b.Commits(store).Undo(store)
	if changed, ok := errors.AsType[*change.ChangedError](err); ok {
		for _, path := range changed.Paths {
			a.notef("%s has changed since, on the host or in the box", path)
		}
		return fault.New("nothing was undone, as that would lose later work").Hint("put those paths back as they were, and try again")
	}
	if errors.Is(err, change.ErrNothingToUndo) {
		return fault.New("%w", err).Hint("undo takes back an apply or a discard; to drop what is pending: cordon discard%s", a.inBox(b))
	} else if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(undoJSON{string(b.Name), undone.Action, changesJSON(undone.Changes), undone.Branch, describeWork(undone.Work)})
	}
	if undone.Branch != "" {
		defer a.notef("%s is as it was before", undone.Branch)
	}
	again := box.Pending{Files: &change.Set{Changes: undone.Changes}, Git: undone.Work}
	defer a.notef("took back the last %s: %s pending again", undone.Action, describePending(again))
	return a.printChanges(undone.Changes, nil)
}
