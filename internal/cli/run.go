package cli

import (
	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/policy"
)

// runsCommand annotates the commands whose exit status is that of a command
// in a box, and whose own failures are therefore all 125.
const runsCommand = "runs a command"

func (a *app) runCommand() *cobra.Command {
	var last bool
	cmd := a.withRunFlags(&cobra.Command{
		Use:   "run [flags] [--] COMMAND [ARG...]",
		Short: "Run a command in a box",
		Long: `Run a command in a box. It sees the project on a private layer, none of your home
directory, and no network but what you allow. Its changes wait for cordon diff and
cordon apply. The exit status is its own (128+n for a signal), 124 on a time-out,
125 if cordon failed or refused, and 126 or 127 as in a shell.`,
		Example: `  cordon run --yolo claude
  cordon run -- go test ./...
  cordon run --allow @npm --timeout 10m -- npm ci`,
		Args: func(_ *cobra.Command, args []string) error {
			if last && len(args) > 0 {
				return fault.Usage("--last repeats a command, so it takes none").Hint("leave out one or the other")
			}
			if len(args) == 0 && a.flags.Run.Plan == nil && !last || len(args) > 0 && args[0] == "" {
				return fault.Usage("there is no command to run").Hint("name one, as in `cordon run -- make test`, or use `cordon shell`")
			}
			return nil
		},
	})
	cmd.Flags().BoolVar(&last, "last", false, "repeat this project's last run, with any flags given here added")
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, argv []string) error {
		if last {
			return a.repeat()
		}
		return run(cmd, argv)
	}
	return cmd
}

func (a *app) shellCommand() *cobra.Command {
	return a.withRunFlags(&cobra.Command{
		Use:     "shell [flags]",
		Short:   "Open your shell in a box",
		Example: "  cordon shell -b experiment",
		Args:    cobra.NoArgs,
	})
}

func (a *app) withRunFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations = map[string]string{runsCommand: "yes"}
	cmd.DisableFlagsInUseLine = true
	cmd.RunE = func(cmd *cobra.Command, argv []string) error { return a.run(argv, insists(cmd)) }

	f, l := cmd.Flags(), &a.flags
	f.SetInterspersed(false) // what follows the command's name is the command's
	f.SortFlags = false
	a.boxFlag(cmd)
	f.Var(one(&l.Run.Workspace, "MODE"), "workspace", "review holds changes (default), direct writes through, readonly forbids writes")
	toggle(f, &l.Run.Rm, "rm", "", "use a throwaway box: drop its changes, keep its log")
	f.Var(many(&l.Network.Allow, "HOST[:PORT]"), "allow", "let the box reach a host, *.domain, range or @preset (ports 80 and 443 if none)")
	f.Var(many(&l.Network.Deny, "HOST[:PORT]"), "deny", "keep the box from a host, whatever allows it")
	f.Var(one(&l.Network.Unlisted, "deny|ask"), "unlisted", "what becomes of a host that no rule names (default deny)")
	f.Var(many(&l.Network.Resolve, "HOST=IP"), "resolve", "pin a name to an address, which may be private or loopback")
	f.Var(many(&l.Network.UpstreamCA, "FILE"), "upstream-ca", "trust one more root certificate, in the gateway and in the box")
	f.VarP(many(&l.Network.Publish, "HOSTPORT:PORT"), "publish", "p", "serve a port of the box on the host's loopback, or at ADDR:HOSTPORT:PORT")
	f.Var(many(&l.Network.HostPort, "PORT"), "host-port", "let the box reach a port of the host's loopback")
	f.Var(many(&l.Network.HostSocket, "PATH"), "host-socket", "let the box reach a Unix socket of the host's")
	toggle(f, &l.Network.SSHAgent, "ssh-agent", "", "let your ssh-agent sign logins to allowed hosts")
	f.Var(discreet(many(&l.Secrets.Bind, "NAME@HOST"), &a.flagError), "secret", "give the box a placeholder, and send the real value to that host only")
	f.Var(discreet(many(&l.Secrets.Expose, "NAME[=PATH]"), &a.flagError), "expose", "give the box a secret's real value, in a variable or a file")
	toggle(f, &l.Run.Yolo, "yolo", "", "add the harness's own flag that approves everything")
	f.StringVar(&l.Run.Harness, "harness", "", "use the profile `NAME` whatever the command is called, or none")
	f.Var(many(&l.Run.Env, "NAME[=VALUE]"), "env", "pass or set a variable")
	f.Var(many(&l.Files.Read, "PATH"), "read", "show a path of the host, read-only")
	f.Var(many(&l.Files.Write, "PATH"), "write", "let the box write to a path of the host, with no review")
	f.Var(many(&l.Files.Hide, "PATH"), "hide", "show a file or directory as empty")
	f.StringArrayVar(&l.Files.Send, "send", nil, "let git-ignored files that match `PATTERN` go to a worker or a pod, and come back")
	f.Var(one(&l.Limits.Timeout, "TIME"), "timeout", "end the run after this long, as 90s")
	f.Var(one(&l.Limits.Memory, "SIZE"), "memory", "limit memory, as 2G")
	f.Var(one(&l.Limits.CPUs, "N"), "cpus", "limit processor time, as 1.5")
	f.Var(one(&l.Limits.Pids, "N"), "pids", "limit processes and threads (default 4096, where it can be enforced)")
	f.Var(one(&l.Limits.Tmp, "SIZE"), "tmp", "the size of /tmp (default 4G)")
	f.Var(one(&l.Limits.MinFreeDisk, "SIZE"), "min-free-disk", "stop the run when less disk is free (default 256M)")
	toggle(f, &l.Run.Copy, "copy", "", "work on a copy of the project instead of an overlay")
	toggle(f, &l.Run.WithoutLandlock, "without-landlock", "", "give up the second wall, for a kernel that lacks it")
	f.Var(one(&l.Run.Backend, "NAME"), "backend", "what builds the walls; cordon doctor lists them (default native; seatbelt on macOS)")
	f.Var(one(&l.Run.Risk, "LEVEL"), "risk", "refuse a weaker backend: medium needs namespaces, high a kernel of its own")
	a.workerFlag(cmd)
	a.containerFlags(cmd)
	a.policyFlag(cmd)
	toggle(f, &l.Run.Plan, "plan", "", "print what the box would see and reach, and run nothing")
	f.BoolVar(&a.json, "json", false, "with --plan, print JSON")
	toggle(f, &l.Run.Quiet, "quiet", "q", "print no summary")
	return cmd
}

func (a *app) run(argv []string, insists bool) error {
	return a.runChosen(insists, func(*box.Box) ([]string, error) { return argv, nil })
}

// runChosen runs a command that depends on the configuration.
func (a *app) runChosen(insists bool, choose func(*box.Box) ([]string, error)) error {
	if a.flagError != nil {
		return a.flagError
	}
	project, p, err := a.load()
	if err != nil {
		return err
	}
	if err := checkThrowaway(p); err != nil {
		return err
	}
	b := project.Box(p, a.note)
	b.Insists = insists
	for _, line := range p.Notices() {
		a.note(line)
	}
	argv, err := choose(b)
	if err != nil {
		return err
	}
	if p.Plan {
		return a.plan(b, argv)
	}
	if a.json {
		return fault.Usage("--json goes with --plan").Hint("`cordon status --json` reports on the last run")
	}
	if !p.Quiet {
		b.Progress, b.Waiting = a.progress(), a.waiting
	}
	result, err := b.Run(argv, a.handOver())
	if err != nil && result.Code == box.StatusNotFound && fault.HintOf(err) == "" {
		err = fault.New("%w", err).Hint("check the name, or install it")
	}
	if err != nil {
		a.printError(err)
	} else {
		remember(project, argv, result)
		a.explainEnding(result.Ending)
	}
	if !p.Quiet {
		a.summarise(b, result)
	}
	return exitStatus(result.Code)
}

func checkThrowaway(p *policy.Policy) error {
	if p.Throwaway && p.Workspace == policy.Direct && p.Backend != policy.Host { // which has its own refusal
		return fault.Usage("--rm drops a run's changes, and --workspace direct would write them through").Hint("leave one out, or add --workspace review")
	}
	return nil
}
