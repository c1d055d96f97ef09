package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/audit/ledger"
	"cordon/internal/audit/results"
	"cordon/internal/fault"
)

func (a *app) auditShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a finding with its code and its history",
		Long: `Show a finding: the quote in its context, its duplicates and class, its history,
and whether the code has moved since. The id of a class or a pass lists its findings.`,
		Example: "  cordon audit show F-0001\n  cordon audit show C-0001 --json",
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fault.Usage("name one finding").Hint("`cordon audit status` lists them")
			}
			return a.auditShow(args[0])
		},
	}
	a.jsonFlag(cmd)
	return cmd
}

// readAudit returns this project's current audit, and where its code is.
func readAudit() (*ledger.Audit, *results.Project, error) {
	project, err := auditedProject()
	if err != nil {
		return nil, nil, err
	}
	state, err := ledger.Read(project.AuditDir())
	return state, &results.Project{Root: project.Root, Repo: project.Repo}, err
}

func (a *app) auditShow(id string) error {
	state, project, err := readAudit()
	if err != nil {
		return err
	}
	f := state.Finding(id)
	if f == nil {
		return a.auditShowGroup(state, id)
	}
	detail := results.Describe(state, f, project)
	if a.json {
		return a.printJSON(detail)
	}
	var out strings.Builder
	for _, line := range detail.Lines() {
		out.WriteString(line.Text + "\n")
	}
	_, err = io.WriteString(a.stdout, out.String()+"\n"+detail.Advice+"\n")
	return err
}

type auditGroupJSON struct {
	Class    *ledger.Class     `json:"class,omitempty"`
	Pass     *ledger.Pass      `json:"pass,omitempty"`
	Findings []*ledger.Finding `json:"findings"`
}

func (a *app) auditShowGroup(state *ledger.Audit, id string) error {
	g := auditGroupJSON{state.Class(id), state.Pass(id), []*ledger.Finding{}}
	var about, rows [][]string
	switch {
	case g.Class != nil:
		about = [][]string{{g.Class.ID, g.Class.Kind}}
	case g.Pass != nil:
		about = [][]string{{g.Pass.ID, g.Pass.Title}, {"Status:", string(g.Pass.Status)}, {"Paths:", strings.Join(g.Pass.Paths, " ")}}
		if g.Pass.Skipped != "" {
			about = append(about, []string{"Skipped:", g.Pass.Skipped})
		}
	default:
		return fault.Usage("%w called %q", ledger.ErrUnknown, id).Hint("`cordon audit status` lists them")
	}
	for _, f := range state.Findings {
		if f.Class == about[0][0] || f.Pass == about[0][0] {
			g.Findings, rows = append(g.Findings, f), append(rows, []string{f.ID, string(f.Severity), string(f.Status), f.Locator.String(), f.Title})
		}
	}
	if a.json {
		return a.printJSON(g)
	}
	return a.printTable(append(append(about, nil), rows...))
}
