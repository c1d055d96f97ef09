package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/inside"
	"cordon/internal/text"
	"cordon/internal/work"
)

// workVerbs only pass their arguments to the supervisor, which knows the caller's role.
func (a *app) workVerbs() (verbs []*cobra.Command) {
	for _, v := range [][3]string{
		{"blocked REASON", "Say that the work cannot go on without a person", `blocked "I need the staging URL"`},
		{"route ROUTE [REASON]", "Ask for a stricter route", `route reviewed "this changes how sessions expire"`},
		{"advise LINE...", "Propose up to three lines of advice for this model", `advise "Run the failing test before you edit."`},
		{"part NAME GOAL PATH...", "As the planner, add a part to split work", `part api "Add the endpoint" src/api tests/api`},
		{"verdict pass|fail REASON", "As the reviewer, give the verdict", `verdict fail "an empty list is not handled"`},
	} {
		cmd := &cobra.Command{Use: v[0], Short: v[1], Example: "  cordon work " + v[2], RunE: func(cmd *cobra.Command, args []string) error {
			if !box.Inside() {
				return fault.New("`%s` is for an agent, inside the box of its work", cmd.CommandPath()).Hint("see `cordon work --help`")
			}
			said, err := inside.Call(box.Channel(), work.Op, append([]string{cmd.Name()}, args...)...)
			if err == nil {
				_, err = fmt.Fprintln(a.stdout, text.Escape(said))
			} else if os.Getenv("CORDON_ROLE") == "" && fault.HintOf(err) == "" {
				return fault.New("%w", err).Hint("only an agent that was started by cordon work can use this; tell the user instead")
			}
			return err
		}}
		cmd.Flags().SetInterspersed(false)
		verbs = append(verbs, cmd)
	}
	return verbs
}
