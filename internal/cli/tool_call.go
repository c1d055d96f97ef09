package cli

import (
	"github.com/spf13/cobra"

	"cordon/internal/agent/tool/boxed"
	"cordon/internal/box"
	"cordon/internal/fault"
)

// toolCallCommand is what the agent's tools run in a box.
func (a *app) toolCallCommand() *cobra.Command {
	return &cobra.Command{
		Use:    boxed.Command,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !box.Inside() {
				return fault.New("the agent's tools run only inside a box")
			}
			return boxed.Serve(cmd.Context(), a.stdin, a.stdout.file())
		},
	}
}
