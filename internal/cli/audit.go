package cli

import (
	"github.com/spf13/cobra"

	"cordon/internal/audit/ledger"
	"cordon/internal/box"
	"cordon/internal/fault"
)

func (a *app) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Have agents find, fix and verify bugs, with you deciding which",
		Long: `Audit one commit. A planner splits it into passes, auditors file findings, you
triage them, a remediator fixes each that you accept, and a verifier tries to
disprove the fix. Each role runs in a box of its own. Conclusions are advice.`,
		Example: `  cordon audit init
  cordon audit loop                  # exits 3 when findings wait for you
  cordon audit triage F-0001 accept
  cordon audit loop
  cordon diff                        # the verified fixes`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		a.auditInitCommand(), a.auditNextCommand(), a.auditLoopCommand(), a.auditStatusCommand(), a.auditCancelCommand(),
		a.auditTriageCommand(), a.auditShowCommand(), a.auditExportCommand(),
	)
	return cmd
}

// auditedProject is thisProject for a command that reads or changes an audit.
func auditedProject() (*box.Project, error) {
	if box.Inside() {
		return nil, fault.New("this is inside a box, which by policy cannot see or steer an audit").
			Hint("a role answers with `cordon report`; `cordon audit` is for the user, outside")
	}
	return thisProject()
}

// openAudit opens the project's ledger for writing.
func openAudit() (*box.Project, *ledger.Store, error) {
	project, err := auditedProject()
	if err != nil {
		return nil, nil, err
	}
	store, err := ledger.OpenStore(project.AuditDir())
	return project, store, err
}
