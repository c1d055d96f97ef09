package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"cordon/internal/audit"
	"cordon/internal/audit/ledger"
	"cordon/internal/text"
)

func (a *app) auditInitCommand() *cobra.Command {
	var start audit.Start
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Start an audit of a commit",
		Long: `Start an audit of a commit. Nothing runs yet, and nothing is written to the
repository. Verified fixes will wait in the box that is named here.`,
		Example: "  cordon audit init\n  cordon audit init --focus 'authentication and sessions' -b fixes",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.auditInit(start) },
	}
	cmd.Flags().StringVar(&start.Revision, "commit", "", "the `COMMIT` to audit (default HEAD)")
	cmd.Flags().StringVar(&start.Focus, "focus", "", "`TEXT` that tells the planner and the auditors what to look for")
	cmd.Flags().BoolVarP(&start.Force, "force", "f", false, "set an unfinished audit aside")
	a.boxFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) auditInit(start audit.Start) error {
	project, err := auditedProject()
	if err != nil {
		return err
	}
	_, p, err := a.loadFor(project)
	if err != nil {
		return err
	}
	header, err := audit.Init(project.Box(p, a.note), start)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(header)
	}
	a.notef("started audit %d, of commit %.12s", header.Number, header.Commit)
	if differs, _ := audit.Differs(project.Repo, header.Commit); differs {
		a.note("the work tree differs from that commit: auditors will see the commit, and fixes will be made to the work tree")
	}
	var refusal error
	for _, role := range ledger.AgentRoles() {
		argv, err := audit.Command(p.AuditKeys(), role)
		command := text.Shell(argv...)
		if refusal = cmp.Or(refusal, err); err != nil {
			command = "none"
		} else if argv == nil {
			command = "none: the whole repository will be one pass"
		}
		a.notef("%-10s  %.100s", role, command)
	}
	if refusal != nil {
		a.printError(refusal)
	}
	a.note("to run it: cordon audit loop")
	return nil
}

func (a *app) auditCancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cancel",
		Short:   "End the audit for good, and stop its roles",
		Long:    "End the audit for good, and stop its roles. Its findings can still be read, and\nfixes that are pending stay so.",
		Example: "  cordon audit cancel",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			project, err := auditedProject()
			if err == nil {
				err = audit.Cancel(project)
			}
			if err != nil {
				return err
			}
			a.note("the audit is cancelled; to start another: cordon audit init")
			return a.printDone(cancelledJSON{true})
		},
	}
	a.jsonFlag(cmd)
	return cmd
}

type cancelledJSON struct {
	Cancelled bool `json:"cancelled"`
}
