package cli

import "github.com/spf13/cobra"

func (a *app) policyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "policy",
		Short:   "Explain the policy in force",
		Example: "  cordon policy explain",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.explainCommand(), a.policySuggestCommand(), a.policySchemaCommand())
	return cmd
}
