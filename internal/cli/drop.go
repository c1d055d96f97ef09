package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/inside"
	"cordon/internal/policy"
	"cordon/internal/ratchet"
)

func (a *app) dropCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drop network [HOST] | secret NAME | exec PATTERN | tool PATTERN",
		Short: "From inside a box, give up a permission",
		Long: `From inside a box, give up a permission for every program in it, until the box
stops. Open connections to a dropped host are closed. Nothing inside can get it
back; a person outside can, with allow or approve. The change is logged.`,
		Example: "  npm ci --ignore-scripts && cordon drop network && npm test\n  cordon drop secret GITHUB_TOKEN\n  cordon drop exec 'git push*'",
		RunE:    func(_ *cobra.Command, args []string) error { return drop(args) },
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func drop(args []string) error {
	if len(args) == 0 {
		return fault.Usage("name what to drop").Hint("as in `cordon drop network`, `cordon drop secret NAME` or `cordon drop exec 'git push*'`")
	}
	action, matches := policy.Action(args[0]), args[1:]
	if action == policy.Exec || action == policy.Tool || len(matches) == 0 {
		matches = []string{strings.Join(matches, " ")}
	} else if slices.Contains(matches, "") {
		return fault.Usage("an empty argument names nothing to drop")
	}
	for _, match := range matches {
		if err := ratchet.Check(action, match); err != nil {
			return err
		}
	}
	if !box.Inside() {
		return fault.New("`cordon drop` works only inside a box").Hint("from outside, use `cordon secret revoke NAME`, or start the run with --deny")
	}
	for _, match := range matches {
		if _, err := inside.Call(box.Channel(), "drop", string(action), match); err != nil {
			return err
		}
	}
	return nil
}
