package cli

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/commits"
	"cordon/internal/fault"
	"cordon/internal/text"
	"cordon/internal/web"
)

type applyFlags struct {
	commits.Request
	dryRun, refsOnly bool
	verified         bool
	digest           shownDigest
}

type applyJSON struct {
	Box       string       `json:"box"`
	DryRun    bool         `json:"dry_run"`
	Applied   []changeJSON `json:"applied"`
	Held      []changeJSON `json:"held"`
	Conflicts []changeJSON `json:"conflicts"`
	landingJSON
}

func (a *app) applyCommand() *cobra.Command {
	var f applyFlags
	cmd := &cobra.Command{
		Use:   "apply [PATH...]",
		Short: "Bring a box's changes into the project",
		Long: `Bring a box's changes into the project: all of those chosen, or none.
A held path, which could run on the host, is applied only when it is named.
The box's commits fast-forward the branch if all that they touch is applied.
Either way they are kept in refs/cordon/BOX.`,
		Example: "  cordon apply\n  cordon apply src .github/workflows/ci.yml\n  cordon apply --branch agent/fix -m 'Fix the parser' -S",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := f.check(paths, cmd.Flags().Changed); err != nil {
				return err
			}
			return a.editAsking(func(b *box.Box, store *change.Store, done cleared) error { return a.apply(b, store, paths, f, done) })
		},
	}
	cmd.Flags().BoolVarP(&f.dryRun, "dry-run", "n", false, "show what would happen, and do nothing")
	f.digest.addFlag(cmd)
	cmd.Flags().BoolVar(&f.verified, "verified", false, "refuse unless exactly these changes have a fresh pass from cordon check")
	cmd.Flags().BoolVar(&f.Overwrite, "overwrite", false, "in a conflict, take the box's version of the named paths")
	cmd.Flags().BoolVar(&f.Commit, "commit", false, "also commit the applied changes, and none of your own")
	cmd.Flags().StringVar(&f.Branch, "branch", "", "commit the changes to a new branch `NAME`, and leave the work tree alone")
	cmd.Flags().StringVarP(&f.Message, "message", "m", "", "the message `MSG` of that commit")
	cmd.Flags().BoolVarP(&f.Sign, "sign", "S", false, "sign that commit with your key")
	cmd.Flags().BoolVar(&f.refsOnly, "refs-only", false, "only put the box's commits in refs/cordon, and leave everything pending")
	cmd.Flags().BoolVar(&a.askElsewhere, web.AskFlag, false, "let questions wait for cordon approve")
	cmd.Flags().Lookup(web.AskFlag).Hidden = true
	a.changeFlags(cmd, &f.Ignored)
	return cmd
}

// check refuses flags that do not go together.
func (f *applyFlags) check(paths []string, given func(flag string) bool) error {
	commit := f.Commit || given("branch")
	switch {
	case f.Overwrite && len(paths) == 0:
		return fault.Usage("--overwrite needs the paths to overwrite")
	case given("branch") && f.Branch == "":
		return fault.Usage("--branch needs a name")
	case given("message") && strings.TrimSpace(f.Message) == "":
		return fault.Usage("the message is empty")
	case !commit && (f.Sign || given("message")):
		return fault.Usage("-m and -S are for the commit that --commit or --branch makes")
	case f.refsOnly && (commit || f.dryRun || f.verified || f.digest != "" || len(paths) > 0):
		return fault.Usage("--refs-only applies nothing, so it takes no paths and none of --commit, --branch, --digest, --verified and --dry-run")
	}
	f.Commit = f.Commit && f.Branch == ""
	return nil
}

func (a *app) apply(b *box.Box, store *change.Store, paths []string, f applyFlags, done cleared) (err error) {
	if f.refsOnly {
		return a.saveRefs(b, b.Commits(store))
	}
	if f.Options, err = chooseChanges(b, paths, f.Ignored); err != nil {
		return err
	}
	f.LogHead = a.logHead
	plan, err := b.Commits(store).Apply(store, f.Request)
	if err != nil {
		return err
	}
	defer plan.Close()
	if err := f.digest.check(plan, "applied", a.inBox(b)); err != nil {
		return err
	}
	if len(plan.Conflicts()) == 0 {
		if err := a.clearVerified(b, plan, plan.Work, f.verified); err != nil {
			return err
		}
		if err := a.clearApply(b, plan, done, f.dryRun); err != nil {
			return err
		}
	}
	if len(plan.Conflicts()) == 0 && !f.dryRun {
		keepApplied(b, plan.Files)
		if err := plan.Commit(); err != nil {
			return err
		}
	}
	return a.reportApply(b, plan, f.dryRun)
}

func (a *app) reportApply(b *box.Box, plan *commits.Plan, dryRun bool) (err error) {
	applied, held, conflicts, landing := plan.Files.Chosen, plan.Files.Held, plan.Conflicts(), plan
	if len(conflicts) > 0 {
		applied, landing = nil, &commits.Plan{}
	}
	// If stdout fails, stderr still says what has become of the project.
	if a.json {
		err = a.printJSON(applyJSON{string(b.Name), dryRun, changesJSON(applied), changesJSON(held), changesJSON(conflicts), describeLanding(landing)})
	} else if len(conflicts) == 0 {
		err = a.printChanges(applied, held)
	}
	in := a.inBox(b)
	switch count := text.Count(len(applied), "change"); {
	case len(conflicts) > 0:
		for _, c := range conflicts {
			a.notef("conflict in %s: %s", c.Path, c.Conflict)
		}
		first := conflicts[0]
		hint := fmt.Sprintf("keep the host's version: cordon discard%s %s", in, asArgument(b, first.Path))
		if first.CanOverwrite() {
			hint += fmt.Sprintf("\ntake the box's version:  cordon apply%s --overwrite %s", in, asArgument(b, first.Path))
		}
		return fault.New("%s; nothing was applied", text.Count(len(conflicts), "conflict")).Hint("%s", hint)
	case plan.Empty():
		a.note("nothing to apply")
		a.noteIgnored(b, plan.Files.Set, "list", "status")
	case len(applied) == 0:
	case dryRun:
		a.notef("would apply %s", count)
	default:
		a.notef("applied %s; to take that back: cordon undo%s", count, in)
	}
	a.reportLanding(b, plan, dryRun)
	for _, c := range held {
		if !c.Refused {
			a.notef("%s left pending; to apply one, name it: cordon apply%s %s", text.Count(len(held), "held path"), in, asArgument(b, c.Path))
			break
		}
	}
	return err
}

// printChanges lists what a command has moved, and what it has held back. A terminal
// gets only the first of the git-ignored paths, which come in thousands.
func (a *app) printChanges(moved, held []*change.Change) error {
	out, bounded, ignored := bufio.NewWriter(a.stdout), isTerminal(a.stdout), 0
	for _, c := range moved {
		if bounded && c.Ignored && !c.Held {
			if ignored++; ignored > mostListed {
				continue
			}
		}
		plain := *c
		plain.Held, plain.Conflict = false, ""
		fmt.Fprintln(out, changeLine(&plain))
	}
	for _, c := range held {
		fmt.Fprintln(out, text.Escape(fmt.Sprintf("%-8s  %s  (%s)", "held", c.Path, c.Reason)))
	}
	err := out.Flush()
	if ignored > mostListed {
		a.note("and " + text.Count(ignored-mostListed, "more git-ignored path"))
	}
	return err
}
