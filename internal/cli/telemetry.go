package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/policy"
	"cordon/internal/telemetry"
	"cordon/internal/view"
)

func (a *app) telemetryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "telemetry",
		Short: "Say whether telemetry is on, and whether its events arrive",
		Long: `Show each destination that [telemetry] in your config.toml names, and the events
that wait for it. Exits 1 if the last delivery to one of them failed.`,
		Example: "  cordon telemetry --json",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.telemetry() },
	}
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) telemetry() error {
	project, p, err := a.load()
	if err != nil {
		return err
	}
	reports, failing := []telemetry.Report{}, false
	var rows [][]string
	for _, s := range project.Box(p, a.note).Spools() {
		r := s.Report()
		reports, failing = append(reports, r), failing || r.Error != ""
		rows = append(rows, []string{r.Target, fmt.Sprint("batches waiting: ", r.Waiting), cmp.Or(r.Error, "no failure")})
	}
	on := len(reports) > 0
	switch commands := on && policy.On(p.Config.Telemetry.Commands); {
	case a.json:
		err = a.printJSON(struct {
			On           bool               `json:"on"`
			Commands     bool               `json:"commands"`
			Destinations []telemetry.Report `json:"destinations"`
		}{on, commands, reports})
	case !on:
		_, err = fmt.Fprintln(a.stdout, "telemetry is off")
	default:
		with := "without"
		if commands {
			with = "with"
		}
		fmt.Fprintln(a.stdout, "telemetry is on,", with, "command lines")
		err = a.printTable(rows)
	}
	if err == nil && failing {
		return exitStatus(statusNo)
	}
	return err
}

// telemetrySendCommand is what telemetry.Spool.Wake starts.
func (a *app) telemetrySendCommand() *cobra.Command {
	return &cobra.Command{
		Use:                telemetry.SendCommand + " STATE TARGET HEADERS PROJECT [WRITABLE...]",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(4),
		RunE: func(_ *cobra.Command, args []string) error {
			// A file system that hangs would not heed the context.
			time.AfterFunc(2*telemetry.Lifetime, func() { os.Exit(statusNo) })
			ctx, cancel := context.WithTimeout(context.Background(), telemetry.Lifetime)
			defer cancel()
			spool := telemetry.Spool{State: args[0], Target: args[1], Headers: args[2]}
			return spool.Send(ctx, func(path string) error { return refuseReachable(path, args[3], args[4:]) })
		},
	}
}

// refuseReachable refuses a file, which need not exist yet, that a box could change.
func refuseReachable(path, project string, writable []string) error {
	for at := path; at != filepath.Dir(at); at = filepath.Dir(at) {
		if place := view.Exposed(at, project, writable); place != "" {
			return fmt.Errorf("%s lies in %s, which a box can reach; move it out of there", path, place)
		}
	}
	return nil
}
