package cli

import (
	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/change"
)

type discardJSON struct {
	Box       string       `json:"box"`
	Discarded []changeJSON `json:"discarded"`
	workJSON
}

func (a *app) discardCommand() *cobra.Command {
	var ignored bool
	var digest shownDigest
	cmd := &cobra.Command{
		Use:     "discard [PATH...]",
		Short:   "Drop a box's changes",
		Example: "  cordon discard\n  cordon discard --ignored node_modules",
		RunE: func(cmd *cobra.Command, paths []string) error {
			first := asItIs
			if len(paths) == 0 && !cmd.Flags().Changed("digest") {
				first = a.fetchOrGiveUp
			}
			return a.editChangesAfter(first, func(b *box.Box, store *change.Store) error { return a.discard(b, store, paths, ignored, digest) })
		},
	}
	digest.addFlag(cmd)
	a.changeFlags(cmd, &ignored)
	return cmd
}

func (a *app) discard(b *box.Box, store *change.Store, paths []string, ignored bool, digest shownDigest) error {
	opts, err := chooseChanges(b, paths, ignored)
	if err != nil {
		return err
	}
	plan, err := b.Commits(store).Discard(store, opts)
	if err != nil {
		return err
	}
	defer plan.Close()
	if err := digest.check(plan, "discarded", a.inBox(b)); err != nil {
		return err
	}
	// First, so that no crash leaves a step recorded as done whose work has gone.
	var dropping []string
	for _, c := range plan.Files.Chosen {
		dropping = append(dropping, c.Path)
	}
	if err := b.SetupRecords().Discard(dropping); err != nil {
		return err
	}
	if len(paths) == 0 || ignored {
		if err := b.DropIgnored(); err != nil {
			return err
		}
	}
	if err := plan.Commit(); err != nil {
		return err
	}
	dropped := box.Pending{Files: &change.Set{Changes: plan.Files.Chosen}}
	if plan.Clears {
		dropped.Git = plan.Work
	} else if !plan.Work.Empty() {
		defer a.notef("the box's commits stay; `cordon discard%s` without paths drops them", a.inBox(b))
	}
	if a.json {
		return a.printJSON(discardJSON{string(b.Name), changesJSON(plan.Files.Chosen), describeWork(dropped.Git)})
	}
	if len(paths) == 0 {
		defer a.noteIgnored(b, plan.Files.Set, "drop", "discard")
	}
	if dropped.Empty() {
		a.note("nothing to discard")
		return nil
	}
	defer a.notef("discarded %s; to take that back: cordon undo%s", describePending(dropped), a.inBox(b))
	return a.printChanges(plan.Files.Chosen, nil)
}
