package cli

import (
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/work"
)

func (a *app) workResumeCommand() *cobra.Command {
	var f workFlags
	cmd := a.withWorkFlags(&f, &cobra.Command{
		Use:   "resume [flags]",
		Short: "Go on with work that was interrupted or blocked",
		Long: `Go on with a box's work, with the flags that it began with and any given here.
The checks run again first. Work that was blocked gets its limits anew.`,
		Example: "  cordon work resume\n  cordon work resume --rounds 10 --allow @pypi",
	})
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fault.Usage("resume takes only flags, since the goal and the agent are frozen").
				Hint("to change either, run `cordon work cancel` and begin anew; the changes stay")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if f.redFirst || f.allowWarnings || a.flags.Run.Plan != nil {
			return fault.Usage("--red-first, --allow-warnings and --plan are for the start of work").Hint("run `cordon work cancel` and begin anew; the changes stay")
		}
		b, err := a.boxAsBegun(cmd)
		if err != nil {
			return err
		}
		return a.driveWork(b, f, func(ctx context.Context, o work.Options) (*work.Work, error) {
			w, err := work.Load(b)
			if err == nil {
				err = w.Reopen()
			}
			if err != nil {
				return nil, err
			}
			return w, w.Run(ctx, o)
		})
	}
	for _, frozen := range []string{"red-first", "allow-warnings", "plan"} {
		cmd.Flags().Lookup(frozen).Hidden = true
	}
	return cmd
}

// boxAsBegun reads the flags that the box's work began with, and then today's.
func (a *app) boxAsBegun(cmd *cobra.Command) (*box.Box, error) {
	b, err := a.workBox()
	if err != nil {
		return nil, err
	}
	w, err := work.Load(b)
	if err != nil {
		return nil, err
	}
	for _, name := range w.Withheld {
		if !slices.ContainsFunc(a.flags.Run.Env, func(v policy.Variable) bool { return v.Name() == name }) {
			return nil, fault.Usage("the work gave %s a value, which was not kept since it may be a key", name).Hint("give it again: cordon work resume --env %s=VALUE", name)
		}
	}
	if err := os.Chdir(w.Dir); err != nil { // from which the paths in the flags start
		return nil, fault.New("cannot go to where the work began: %w", err).Hint("put that directory back, or run `cordon work cancel` and begin anew; the changes stay")
	}
	words := slices.Concat(w.Flags, givenFlags(cmd))
	a.flags = policy.Layer{}
	if err := cmd.Flags().Parse(words); err != nil {
		return nil, err
	}
	again, err := a.workBox()
	if err == nil && again.Path != b.Path {
		err = fault.New("%s, where the work began, no longer leads to its box", w.Dir).Hint("put that directory back, or run `cordon work cancel` and begin anew; the changes stay")
	}
	return again, err
}
