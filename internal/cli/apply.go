package cli

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/fault"
	"cordon/internal/text"
)

type applyFlags struct {
	ignored, dryRun, overwrite bool
	digest                     string
}

type applyJSON struct {
	Box       string       `json:"box"`
	DryRun    bool         `json:"dry_run"`
	Applied   []changeJSON `json:"applied"`
	Held      []changeJSON `json:"held"`
	Conflicts []changeJSON `json:"conflicts"`
}

func (a *app) applyCommand() *cobra.Command {
	var f applyFlags
	cmd := &cobra.Command{
		Use:   "apply [PATH...]",
		Short: "Bring a box's changes into the project",
		Long: `Bring a box's changes into the project: all of those chosen, or none.
A held path, which could run on the host, is applied only when it is named.`,
		Example: "  cordon apply\n  cordon apply src .github/workflows/ci.yml",
		RunE: func(_ *cobra.Command, paths []string) error {
			if f.overwrite && len(paths) == 0 {
				return fault.Usage("--overwrite needs the paths to overwrite")
			}
			return a.editChanges(func(b *box.Box, store *change.Store) error { return a.apply(b, store, paths, f) })
		},
	}
	cmd.Flags().BoolVarP(&f.dryRun, "dry-run", "n", false, "show what would happen, and do nothing")
	cmd.Flags().Var(textFlag{"DIGEST", f.setDigest}, "digest", "refuse unless the changes are those for which diff printed this")
	cmd.Flags().BoolVar(&f.overwrite, "overwrite", false, "in a conflict, take the box's version of the named paths")
	a.changeFlags(cmd, &f.ignored)
	return cmd
}

func (f *applyFlags) setDigest(s string) error {
	f.digest = strings.ToLower(strings.TrimSpace(s))
	if sum, err := hex.DecodeString(f.digest); err != nil || len(sum) != 32 {
		return errors.New("want the 64 hex digits that `cordon diff` printed")
	}
	return nil
}

func (a *app) apply(b *box.Box, store *change.Store, paths []string, f applyFlags) error {
	opts, err := chooseChanges(b, paths, f.ignored)
	if err != nil {
		return err
	}
	plan, err := store.Apply(opts)
	if err != nil {
		return err
	}
	defer plan.Close()
	if f.digest != "" {
		if same, err := plan.Matches(f.digest); err != nil {
			return err
		} else if !same {
			return fault.New("the pending changes are not those with digest %s; nothing was applied", f.digest).
				Hint("review them again with `cordon diff%s`", a.inBox(b))
		}
	}
	if f.overwrite {
		plan.Overwrite()
	}
	if len(plan.Conflicts) == 0 && !f.dryRun {
		if err := plan.Commit(); err != nil {
			return err
		}
	}
	return a.reportApply(b, plan, f.dryRun)
}

func (a *app) reportApply(b *box.Box, plan *change.Plan, dryRun bool) (err error) {
	applied := plan.Chosen
	if len(plan.Conflicts) > 0 {
		applied = nil
	}
	if a.json {
		err = a.printJSON(applyJSON{string(b.Name), dryRun, changesJSON(applied), changesJSON(plan.Held), changesJSON(plan.Conflicts)})
	} else if len(plan.Conflicts) == 0 {
		err = a.printChanges(applied, plan.Held)
	}
	in := a.inBox(b)
	switch count := text.Count(len(applied), "change"); {
	case err != nil:
		return err
	case len(plan.Conflicts) > 0:
		for _, c := range plan.Conflicts {
			a.notef("conflict in %s: %s", c.Path, c.Conflict)
		}
		first := plan.Conflicts[0]
		hint := fmt.Sprintf("keep the host's version: cordon discard%s %s", in, asArgument(b, first.Path))
		if first.CanOverwrite() {
			hint += fmt.Sprintf("\ntake the box's version:  cordon apply%s --overwrite %s", in, asArgument(b, first.Path))
		}
		return fault.New("%s; nothing was applied", text.Count(len(plan.Conflicts), "conflict")).Hint("%s", hint)
	case len(applied) == 0:
		a.note("nothing to apply")
	case dryRun:
		a.notef("would apply %s", count)
	default:
		a.notef("applied %s; to take that back: cordon undo%s", count, in)
	}
	for _, c := range plan.Held {
		if !c.Refused {
			a.notef("%s left pending; to apply one, name it: cordon apply%s %s", text.Count(len(plan.Held), "held path"), in, asArgument(b, c.Path))
			break
		}
	}
	return nil
}

// printChanges lists what a command has moved, and what it has held back.
func (a *app) printChanges(moved, held []*change.Change) error {
	out := bufio.NewWriter(a.stdout)
	for _, c := range moved {
		plain := *c
		plain.Held, plain.Conflict = false, ""
		fmt.Fprintln(out, changeLine(&plain))
	}
	for _, c := range held {
		fmt.Fprintln(out, text.Escape(fmt.Sprintf("%-8s  %s  (%s)", "held", c.Path, c.Reason)))
	}
	return out.Flush()
}
