package cli

import (
	"github.com/spf13/cobra"

	"cordon/internal/schema"
)

func (a *app) policySchemaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "schema",
		Short:   "Print the configuration's JSON Schema, for editors",
		Example: "  cordon policy schema > cordon.schema.json",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.printJSON(schema.Config()) },
	}
	a.jsonFlag(cmd)
	return cmd
}
