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
and how to get it. Also find what would silence an installed hook. Then list each
backend: whether it is available, what cordon redteam has proved of it here, and
what it gives up. The exit status is 1 if runs on the backend in use would be
refused or unsafe.`,
		Example: "  cordon doctor\n  cordon doctor --backend landlock",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.doctor() },
	}
	a.jsonFlag(cmd)
	cmd.Flags().Var(one(&a.flags.Run.Backend, "NAME"), "backend", "try this backend in place of the one in use")
	a.workerFlag(cmd)
	cmd.Flags().Var(one(&a.flags.Run.Image, "NAME@sha256:DIGEST"), "image", "the image of the container backend")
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
		return a.reportFindings(windowsFindings(), windowsBackends())
	}
	project, p, err := a.load()
	if err != nil {
		return err
	}
	findings, err := doctor.Examine(project.Box(p, a.note))
	if err != nil {
		return err
	}
	return a.reportFindings(append(findings, doctor.Hooks(hookSite(project, p))...), doctor.Backends(p, project.Host.State))
}

func (a *app) reportFindings(findings []doctor.Finding, backends []doctor.Row) (err error) {
	ok := true
	for _, f := range findings {
		ok = ok && f.State != doctor.Failed
	}
	if a.json {
		err = a.printJSON(struct {
			OK       bool             `json:"ok"`
			Checks   []doctor.Finding `json:"checks"`
			Backends []doctor.Row     `json:"backends"`
		}{ok, findings, backends})
	} else {
		a.printFindings(findings)
		a.printBackends(backends)
	}
	if err == nil && !ok {
		return exitStatus(statusNo)
	}
	return err
}

func (a *app) printFindings(findings []doctor.Finding) {
	for _, f := range findings {
		fmt.Fprintf(a.stdout, "%-10s  %-7s  %s\n", f.Name, f.State, text.Escape(f.Detail))
		a.printBeneath(7, "lost:", f.Lost)
		a.printBeneath(7, "fix:", f.Fix)
	}
}

func (a *app) printBackends(rows []doctor.Row) {
	const width = len("unavailable")
	fmt.Fprintln(a.stdout, "\nBackends:")
	for _, r := range rows {
		state := "available"
		if !r.Available {
			state = "unavailable"
		} else if r.InUse {
			state = "in use"
		}
		fmt.Fprintf(a.stdout, "%-10s  %-*s  %s\n", r.Name, width, state, text.Escape(r.Detail))
		a.printBeneath(width, "fix:", r.Fix)
		if r.Available || r.Proof != nil {
			a.printBeneath(width, "proved:", r.Proved)
		}
		a.printBeneath(width, "lost:", strings.Join(r.Lost, "\n"))
	}
}

// printBeneath adds labelled lines to a row whose second column has the width.
func (a *app) printBeneath(width int, label, lines string) {
	for line := range strings.Lines(lines) {
		fmt.Fprintf(a.stdout, "%10s  %-*s  %s\n", "", width, label, text.Escape(strings.TrimSuffix(line, "\n")))
		label = ""
	}
}
