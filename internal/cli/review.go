package cli

import (
	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/commits"
	"cordon/internal/fault"
	"cordon/internal/review"
	"cordon/internal/screen"
)

func (a *app) reviewCommand() *cobra.Command {
	var ignored bool
	cmd := &cobra.Command{
		Use:   "review [PATH...]",
		Short: "Accept or reject a box's changes by file and by hunk",
		Long: `Go through a box's changes on one screen, and apply the files and hunks that
you accept. The rest stays pending. Press ? there for the keys.`,
		Example: "  cordon review\n  cordon review src",
		RunE:    func(_ *cobra.Command, paths []string) error { return a.review(paths, ignored) },
	}
	cmd.Flags().BoolVar(&ignored, "ignored", false, "include git-ignored paths")
	a.boxFlag(cmd)
	return cmd
}

// wholeTerminal returns the terminal for a full-screen view, or nil if there is none.
func (a *app) wholeTerminal() *screen.Terminal {
	if !isTerminal(a.stdin) || !isTerminal(a.stdout) || dumbTerminal() {
		return nil
	}
	return &screen.Terminal{In: a.stdin, Out: a.stdout.f, Colour: a.stdout.inColour()}
}

func (a *app) review(paths []string, ignored bool) error {
	terminal := a.wholeTerminal()
	if terminal == nil {
		return fault.Usage("review needs a terminal").Hint("use `cordon diff`, then `cordon apply --digest DIGEST [PATH...]`")
	}
	a.applying = true // a refusal should come before the user has chosen
	b, shown, _, err := a.readChanges(paths, ignored)
	if err != nil {
		return err
	}
	defer shown.Close()
	opts, err := chooseChanges(b, paths, ignored)
	switch {
	case err != nil:
		return err
	case !shown.Settled():
		return fault.New("box %s %w", b.Name, box.ErrBusy).Hint("wait for its run to end; `cordon diff%s` shows its changes so far", a.inBox(b))
	case len(shown.Changes) == 0:
		return a.noFiles(b)
	}
	if err := a.verifiedBeforeReview(b); err != nil {
		return err
	}
	// The box is not locked meanwhile: a forgotten screen must not block runs.
	a.stderr.status.end()
	accepted, err := review.Run(terminal, shown, "box "+string(b.Name))
	if err != nil {
		return err
	}
	if accepted == nil {
		a.note("nothing was applied")
		return nil
	}
	return a.editAsking(func(b *box.Box, store *change.Store, done cleared) error {
		return a.applyReviewed(b, store, opts, shown, accepted, done)
	})
}

// applyReviewed applies what was accepted, if the box still holds what was shown.
func (a *app) applyReviewed(b *box.Box, store *change.Store, opts change.Options, shown *change.Set, accepted change.Selection, done cleared) error {
	moved := fault.New("the pending changes have changed since they were shown; nothing was applied").
		Hint("review them again with `cordon review%s`", a.inBox(b))
	if !store.IsLive() && !shown.Live && !shown.Stable() {
		return moved
	}
	plan, err := store.ApplySelection(opts, accepted)
	if err != nil {
		return err
	}
	defer plan.Close()
	if same, err := plan.AsShown(shown); err != nil {
		return err
	} else if !same {
		return moved
	}
	if len(plan.Conflicts) == 0 {
		work, err := b.Commits(store).Pending()
		if err != nil {
			return err
		}
		if err := a.clearVerified(b, &commits.Plan{Files: plan.Plan}, work, false); err != nil {
			return err
		}
		if err := a.clearApply(b, &commits.Plan{Files: plan.Plan}, done, false); err != nil {
			return err
		}
		keepApplied(b, plan.Plan)
		if err := b.Commits(store).CommitSelection(plan, accepted); err != nil {
			return err
		}
	}
	if err := a.reportApply(b, &commits.Plan{Files: plan.Plan}, false); err != nil {
		return err
	}
	left, err := b.Pending()
	if err == nil && !left.Empty() {
		a.notef("still pending: %s; to drop that: cordon discard%s", describePending(left), a.inBox(b))
		a.pointToCommits(b, left.Git)
	}
	return err
}
