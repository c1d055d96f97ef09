package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"cordon/internal/install"
	"cordon/internal/text"
)

func (a *app) uninstallCommand() *cobra.Command {
	var inProject bool
	cmd := &cobra.Command{
		Use:   "uninstall [HARNESS]",
		Short: "Take cordon's hook out of a harness's settings",
		Long: `Take out what ` + "`cordon install`" + ` added, and nothing else: from the settings of
one harness, or with no name from those of every harness.`,
		Example:   "  cordon uninstall claude\n  cordon uninstall --project",
		ValidArgs: install.Harnesses(),
		Args:      cobra.MaximumNArgs(1),
		RunE:      func(_ *cobra.Command, args []string) error { return a.uninstall(args, inProject) },
	}
	cmd.Flags().BoolVar(&inProject, "project", false, "change this project's settings, and not the user's")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) uninstall(harnesses []string, inProject bool) error {
	project, scope, err := hookScope(inProject)
	if err != nil {
		return err
	}
	if len(harnesses) == 0 {
		harnesses = install.Harnesses()
	}
	site, results := hookSite(project, nil), []install.Result{}
	var failures error
	for _, name := range harnesses {
		if result, err := site.Uninstall(name, scope); err != nil {
			failures = errors.Join(failures, err)
		} else {
			results = append(results, result)
		}
	}
	if a.json {
		return errors.Join(failures, a.printJSON(struct {
			Hooks []install.Result `json:"hooks"`
		}{results}))
	}
	for _, r := range results {
		did := "removed the hook from"
		if r.Outcome == install.Absent {
			did = "there is no hook in"
		}
		fmt.Fprintln(a.stdout, text.Escape(r.Harness+": "+did+" "+r.Path))
	}
	for _, left := range site.Examine() {
		if left.Scope != scope && slices.ContainsFunc(results, func(r install.Result) bool { return r.Harness == left.Harness }) {
			a.notef("%s still has the hook in the %s's settings, %s", left.Harness, left.Scope, left.Path)
		}
	}
	return failures
}
