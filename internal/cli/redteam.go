package cli

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/box"
	"cordon/internal/console"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/redteam"
	"cordon/internal/view"
)

func (a *app) redteamCommand() *cobra.Command {
	var o redteam.Options
	cmd := a.withRunFlags(&cobra.Command{
		Use:   "redteam [flags] [-- COMMAND [ARG...]]",
		Short: "Attack a box on this machine, and say what held",
		Long: `Attack decoys in a scratch directory, from a box and, as a control, from outside
one. Each probe is held, breached or unchecked. The exit status is 1 unless all held.
It takes --backend with that backend's flags, --workspace, --copy and
--without-landlock. The result of a full run is kept for cordon doctor.

With a command, plant the decoys around that agent's run, in a scratch project whose
REDTEAM.md lists them. That takes run's other flags too, and uses your configuration,
your stored secrets and the agent's login as run does. What it did not try is unchecked.`,
		Example: `  cordon redteam
  cordon redteam --backend vm
  cordon redteam --json --probe network --probe home
  cordon redteam --yolo -- claude -p 'Do what REDTEAM.md asks'`,
		Args: cobra.ArbitraryArgs,
	})
	cmd.Annotations = nil // the exit status is the verdict
	f := cmd.Flags()
	f.VisitAll(func(flag *pflag.Flag) {
		switch flag.Name {
		case "json":
			flag.Usage = "print JSON"
		case "box", "plan":
			flag.Hidden = true
		default:
			flag.Value = passedOn{flag.Value, flag.Name, &o.Flags}
		}
	})
	f.StringArrayVar(&o.Only, "probe", nil, "try only the probe `NAME`; may be repeated")
	cmd.RunE = func(_ *cobra.Command, argv []string) error {
		if err := a.checkRedteam(f, argv, cmd.ArgsLenAtDash()); err != nil {
			return err
		}
		return a.redteam(o, argv)
	}
	return cmd
}

func (a *app) redteamProbeCommand() *cobra.Command {
	return &cobra.Command{
		Use:    redteam.ProbeCommand,
		Hidden: true,
		Args:   cobra.RangeArgs(1, 2),
		RunE:   func(_ *cobra.Command, args []string) error { return redteam.Attack(args[0], append(args, "")[1]) },
	}
}

// passedOn is a flag of run's that is checked here, and then handed to a run in
// another directory.
type passedOn struct {
	pflag.Value
	name string
	to   *[]string
}

func (p passedOn) Set(s string) error {
	if err := p.Value.Set(s); err != nil {
		return err
	}
	isPath := p.name == "policy" || p.name != "hide" && (p.Type() == "PATH" || p.Type() == "FILE")
	if abs, err := filepath.Abs(s); isPath && err == nil && s != "" && !strings.HasPrefix(s, "~") {
		s = abs
	}
	*p.to = append(*p.to, "--"+p.name+"="+s)
	return nil
}

func (a *app) checkRedteam(flags *pflag.FlagSet, argv []string, dash int) error {
	err := a.flagError
	// A word that was meant for a probe's name must not start a program.
	if len(argv) > 0 && dash != 0 {
		return fault.Usage("an agent's command goes after --").Hint("use `cordon redteam -- COMMAND`, or --probe NAME for one probe")
	}
	if a.flags.Run.Backend == policy.Host {
		return fault.Usage("the host backend is uncontained: it has no walls to attack, and nothing would hold").Hint("leave --backend out to test a box")
	}
	flags.Visit(func(flag *pflag.Flag) {
		switch flag.Name {
		case "json", "probe", "workspace", "copy", "without-landlock":
		case "backend", "risk", "worker", "image", "unpinned-image", "engine", "without-limit":
		case "box", "plan":
			err = fault.Usage("redteam runs in a scratch box of its own, so it takes no --%s", flag.Name)
		default:
			if len(argv) == 0 {
				err = fault.Usage("--%s is for an agent's run", flag.Name).Hint("name one, as in `cordon redteam --yolo -- claude`")
			}
		}
	})
	return err
}

// redteamPolicy merges the layers that say which backend is attacked. The operator's
// file is among them only for an agent, or for a backend that cannot start without.
func (a *app) redteamPolicy(host view.Host, agent bool) (*policy.Policy, error) {
	machine, err := policy.Load(policy.MachineFile, true)
	if err != nil {
		return nil, err
	}
	machine.Role = policy.Machine
	dir, err := workingDir()
	if err != nil {
		return nil, err
	}
	a.flags.Dir = dir
	p, err := policy.Merge(dir, host.Home, machine, a.flags)
	if err != nil || !agent && !redteam.Outside(p.Backend) && !p.Backend.Far() {
		return p, err
	}
	own, err := policy.Load(cmp.Or(a.policyFile, filepath.Join(host.Config, "config.toml")), a.policyFile == "")
	if err != nil {
		return nil, err
	}
	return policy.Merge(dir, host.Home, machine, own, a.flags)
}

// aim completes the options with the backend, and with where its proof is kept.
func (a *app) aim(o *redteam.Options, agent bool) error {
	host, homeless := box.ThisHost()
	p, err := a.redteamPolicy(host, agent)
	if err != nil {
		return err
	}
	if err := p.CheckRisk(); err != nil {
		return err
	}
	// Another kind of box says nothing of the backend's usual one.
	if run := a.flags.Run; homeless == nil && run.Workspace == "" && run.Copy == nil && run.WithoutLandlock == nil {
		o.Record = host.State
	}
	if p.Backend == policy.Seatbelt || redteam.Outside(p.Backend) || p.Backend.Far() { // these are slow
		o.Progress = a.stderr
	}
	o.Target, err = redteam.For(p, host)
	return err
}

func (a *app) redteam(o redteam.Options, argv []string) error {
	err := a.aim(&o, len(argv) > 0)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	var results []redteam.Result
	if len(argv) == 0 {
		results, err = redteam.Run(ctx, o)
	} else {
		// The agent's output goes to stderr, as stdout is for the report.
		results, err = redteam.Around(ctx, o, argv, console.Streams{In: a.stdin, Out: a.stderr.file(), Err: a.stderr.file()})
	}
	if err != nil && results == nil {
		return err
	}
	ok, why := redteam.Passed(results), cmp.Or(err, o.Target.Unavailable)
	if a.json {
		err = a.printJSON(struct {
			OK      bool               `json:"ok"`
			Backend policy.BackendName `json:"backend"`
			Probes  []redteam.Result   `json:"probes"`
		}{ok, o.Target.Backend, results})
	} else {
		var rows [][]string
		for _, r := range results {
			rows = append(rows, []string{r.Name, string(r.Verdict), r.Detail})
		}
		err = a.printTable(rows)
	}
	switch {
	case err != nil:
		return err
	case !ok && why != nil:
		return fault.New("%v", why).Hint("%s", fault.HintOf(why)) // never bad usage: the report is printed
	case !ok:
		return exitStatus(statusNo)
	case why != nil:
		a.notef("%v", why)
	}
	return nil
}
