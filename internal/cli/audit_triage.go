package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/audit/ledger"
	"cordon/internal/fault"
)

func (a *app) auditTriageCommand() *cobra.Command {
	var decision ledger.Decision
	cmd := &cobra.Command{
		Use:   "triage [ID accept|reject|defer]",
		Short: "Decide what becomes of a finding",
		Long: `Decide what becomes of a finding, also while a loop runs. The id of a class
decides all its findings that are reported or deferred, and names them. With no
arguments, go through the findings on one screen; press ? there for the keys.`,
		Example: "  cordon audit triage\n  cordon audit triage F-0001 accept\n  cordon audit triage C-0001 reject --note 'checked by the caller'",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && cmd.Flags().NFlag() == 0 {
				return a.auditScreen()
			}
			if len(args) != 2 {
				return fault.Usage("name a finding and a decision").Hint("as in `cordon audit triage F-0001 accept`")
			}
			decision.ID, decision.Verb = args[0], ledger.Verb(strings.ToLower(args[1]))
			return a.auditTriage(decision)
		},
	}
	cmd.Flags().StringVar(&decision.Note, "note", "", "a `REASON` to record; a remediator is shown that of accept")
	cmd.Flags().BoolVar(&decision.Waive, "no-reproduce", false, "with accept: let it close without its --reproduce check")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) auditTriage(d ledger.Decision) error {
	_, store, err := openAudit()
	if err != nil {
		return err
	}
	defer store.Close()
	result, err := store.Write(ledger.Entry{Triage: &d})
	if err != nil {
		return err
	}
	decided := append([]string{}, result.Decided...)
	if !result.Repeat && len(decided) == 0 {
		decided = []string{result.ID}
	}
	switch {
	case a.json:
		return a.printJSON(struct {
			Decided []string `json:"decided"`
		}{decided})
	case result.Repeat:
		a.notef("%s needs no such decision; nothing changed", result.ID)
	default:
		a.notef("%s %s", d.Verb.Status(), strings.Join(decided, " "))
	}
	return nil
}
