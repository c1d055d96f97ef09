package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/doctor"
	"cordon/internal/text"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try each layer on this machine",
		Long: `Try each layer for real, in a scratch project, and say what holds, what is lost
and how to get it. Also find what would silence an installed hook. The exit
status is 1 if runs would be refused or unsafe.`,
		Example: "  cordon doctor",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.doctor() },
	}
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) doctorProbeCommand() *cobra.Command {
	return &cobra.Command{
		Use:    doctor.ProbeCommand,
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE:   func(_ *cobra.Command, args []string) error { return doctor.Probe(args[0], args[1]) },
	}
}

func (a *app) doctor() error {
	if onWindows {
		return a.reportFindings(windowsFindings())
	}
	project, p, err := a.load()
	if err != nil {
		return err
	}
	findings, err := doctor.Examine(project.Box(p, a.note))
	if err != nil {
		return err
	}
	return a.reportFindings(append(findings, doctor.Hooks(hookSite(project, p))...))
}

func (a *app) reportFindings(findings []doctor.Finding) (err error) {
	ok := true
	for _, f := range findings {
		ok = ok && f.State != doctor.Failed
	}
	if a.json {
		err = a.printJSON(struct {
			OK     bool             `json:"ok"`
			Checks []doctor.Finding `json:"checks"`
		}{ok, findings})
	} else {
		a.printFindings(findings)
	}
	if err == nil && !ok {
		return exitStatus(statusNo)
	}
	return err
}

func (a *app) printFindings(findings []doctor.Finding) {
	for _, f := range findings {
		fmt.Fprintf(a.stdout, "%-10s  %-7s  %s\n", f.Name, f.State, text.Escape(f.Detail))
		for _, more := range [][2]string{{"lost:", f.Lost}, {"fix:", f.Fix}} {
			label := more[0]
			for line := range strings.Lines(more[1]) {
				fmt.Fprintf(a.stdout, "%10s  %-7s  %s\n", "", label, text.Escape(strings.TrimSuffix(line, "\n")))
				label = ""
			}
		}
	}
}
