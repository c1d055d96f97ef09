package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/audit"
	"cordon/internal/audit/ledger"
	"cordon/internal/box"
	"cordon/internal/fault"
)

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "From a role's box, record a result of an audit",
		Long: `From the box of one of an audit's roles, record a result. This is the only way:
nothing that a role prints counts. The supervisor knows the role, and checks verb,
target and status. It prints the id of what was recorded.`,
		Example: "  cordon report finding --at auth.go:42 --quote 'if user != nil ||' \\\n    --title 'Any user passes the check' --severity critical\n  cordon report coverage --skipped 'the generated parser'",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return fault.Usage("name what to report").Hint("see `cordon report --help`")
		},
	}
	var r ledger.Report
	var claim ledger.Claim
	verb := func(use, short, example string, args cobra.PositionalArgs, take func(args []string)) *cobra.Command {
		sub := &cobra.Command{
			Use: use, Short: short, Example: "  cordon report " + example, Args: args, DisableFlagsInUseLine: true,
			RunE: func(sub *cobra.Command, args []string) error {
				r.Verb = ledger.Verb(sub.Name())
				take(args)
				return a.sendReport(r)
			},
		}
		a.jsonFlag(sub)
		cmd.AddCommand(sub)
		return sub
	}
	// A reason may follow the words that a verb needs, or be given with --body.
	reason := func(words []string) { r.Text = strings.TrimSpace(strings.Join(words, " ") + " " + r.Text) }
	onFinding := func(args []string) { r.Target = args[0]; reason(args[1:]) }

	f := verb("pass --title T PATH...", "Planner: add a pass", "pass --title 'Parsing of requests' server/ wire.go",
		cobra.ArbitraryArgs, func(args []string) { r.Paths = args }).Flags()
	f.StringVar(&r.Title, "title", "", "the concern, as a `TITLE`")

	f = verb("finding --at PATH:LINE[-LINE] --quote TEXT --title T --severity critical|major|minor|info [--body TEXT] [--reproduce CMD]",
		"Auditor or remediator: file a finding", "finding --at sum.py:3 --quote 'a - b' --title 'add subtracts' --severity major",
		cobra.NoArgs, func([]string) { r.Claim = &claim }).Flags()
	f.Var(one(&claim.Locator, "PATH:LINE[-LINE]"), "at", "where it is in the audited commit")
	f.StringVar(&claim.Quote, "quote", "", "`TEXT` from those lines")
	f.StringVar(&claim.Title, "title", "", "the defect, as a `TITLE` of one line")
	f.Var(textFlag{"WORD", func(s string) error { claim.Severity = ledger.Severity(strings.ToLower(s)); return nil }}, "severity", "critical, major, minor or info")
	f.StringVar(&claim.Body, "body", "", "`TEXT` on what triggers it, and the harm")
	f.StringVar(&claim.Kind, "kind", "", "a short `NAME` that findings with one cause share")
	f.StringVar(&claim.Reproduce, "reproduce", "", "a shell `COMMAND` that fails until it is fixed")

	verb("coverage [--skipped TEXT]", "Auditor: end a pass", "coverage --skipped 'the generated parser'",
		cobra.NoArgs, func([]string) {}).Flags().StringVar(&r.Text, "skipped", "", "`TEXT` on what was not covered, and why")
	for _, sub := range []*cobra.Command{
		verb("fix ID", "Remediator: the workspace holds a fix", "fix F-0001", cobra.MinimumNArgs(1), onFinding),
		verb("dispute ID", "Remediator: the finding is wrong", "dispute F-0001 --body 'the caller checks it'", cobra.MinimumNArgs(1), onFinding),
		verb("verdict ID closed|reopened", "Verifier: judge a fix", "verdict F-0001 reopened --body 'an empty name still passes'", cobra.MinimumNArgs(2),
			func(args []string) {
				r.Target, r.Verdict = args[0], ledger.Status(strings.ToLower(args[1]))
				reason(args[2:])
			}),
	} {
		sub.Flags().StringVar(&r.Text, "body", "", "the `REASON`")
	}
	verb("refusal REASON", "Any role: give the task back", "refusal 'the files are encrypted'", cobra.MinimumNArgs(1), reason)
	return cmd
}

func (a *app) sendReport(r ledger.Report) error {
	if !box.Inside() {
		return fault.New("`cordon report` works only in the box of an audit's role").Hint("a person decides with `cordon audit triage`")
	}
	if err := r.Check(); err != nil {
		return err
	}
	answer, err := audit.Send(r)
	switch {
	case err != nil && os.Getenv("CORDON_ROLE") == "" && fault.HintOf(err) == "":
		return fault.New("%w", err).Hint("only a role that `cordon audit` has started can report")
	case err != nil:
		return err
	case a.json:
		return a.printJSON(answer)
	case answer.Repeat:
		a.note("that was recorded already")
	case answer.DuplicateOf != "":
		a.notef("linked as a duplicate of %s", answer.DuplicateOf)
	}
	if answer.ID != "" {
		fmt.Fprintln(a.stdout, answer.ID)
	}
	return nil
}
