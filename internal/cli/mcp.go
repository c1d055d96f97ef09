package cli

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/mcp"
	"cordon/internal/policy"
	"cordon/internal/sys/unix"
)

// mcpBox is the direct box of a server that has a policy of its own. In the
// hooks' box, each of the two would end the other's commands.
const mcpBox policy.BoxName = "mcp"

// notForMCP lists the flags of run that make no sense for a server.
func notForMCP() []string { return []string{"rm", "yolo", "harness", "plan", "json", "quiet"} }

func (a *app) mcpCommand() *cobra.Command {
	var project string
	cmd := a.withRunFlags(&cobra.Command{
		Use:   "mcp [flags]",
		Short: "Serve a box to a harness on the host, as MCP tools",
		Long: `Serve the tools run, output, stop, status and diff on stdin and stdout, by the
Model Context Protocol. Commands go into the project's warm box that writes through,
or with --workspace review or --box into one that holds its changes. The flags are
those of run, and no tool can widen them. Paths in them count from the project's root.

This guards against a careless agent: the harness's other tools stay on the host.
For a hostile one, put the whole harness in a box with ` + "`cordon run`.",
		Example: `  cordon mcp
  cordon mcp --project ~/src/app --workspace review --allow @npm`,
		Args: cobra.NoArgs,
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.mcp(cmd, project) }
	f := cmd.Flags()
	f.Var(one(&a.flags.Warm.Idle, "TIME"), "idle", "end the box when it has had no command for this long (default 30m)")
	f.StringVar(&project, "project", "", "a `DIR` of the project (default: the working directory)")
	f.Lookup("box").Usage = "the box to use; it holds its changes unless --workspace says otherwise"
	f.Lookup("workspace").Usage = "direct writes through (default), review holds changes, readonly forbids writes"
	for _, name := range notForMCP() {
		f.Lookup(name).Hidden = true
	}
	return cmd
}

func (a *app) mcp(cmd *cobra.Command, projectDir string) error {
	if a.flagError != nil {
		return a.flagError
	}
	if i := slices.IndexFunc(notForMCP(), cmd.Flags().Changed); i >= 0 {
		return fault.Usage("--%s is not for `cordon mcp`", notForMCP()[i]).Hint("see `cordon mcp --help`")
	}
	if box.Inside() {
		return fault.New("this is inside a box already, where the harness's own shell is contained").Hint("take cordon's MCP server out of this harness's settings")
	}
	s := &served{app: a, since: time.Now()}
	if err := s.choose(cmd.Flags()); err != nil {
		return err
	}
	if err := s.enter(projectDir); err != nil {
		return err
	}
	b, err := s.open(".", a.note)
	if err == nil {
		err = b.Check()
	}
	if err != nil {
		return err
	}
	if isTerminal(a.stdin) {
		a.note("this is a server for a harness to start; it now reads MCP messages until Ctrl-D")
	}
	in, out, err := takeStdio()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	defer stop()
	server := &mcp.Server{Box: s, Version: version(), Instructions: s.instructions(b)}
	return server.Serve(ctx, in, out)
}

// choose settles which box is served, and with which flags it is brought up.
func (s *served) choose(f *pflag.FlagSet) error {
	at := slices.Index(os.Args[1:], "mcp") + 1
	err := f.ParseAll(slices.Concat(os.Args[1:at], os.Args[at+1:]), func(flag *pflag.Flag, value string) error {
		// --env and --timeout go with each command, and so reach no other client's.
		if !slices.Contains([]string{"box", "project", "workspace", "env", "timeout"}, flag.Name) {
			s.upFlags = append(s.upFlags, "--"+flag.Name+"="+value)
		}
		return nil
	})
	run, off := &s.flags.Run, new(bool)
	ownPolicy := len(s.upFlags) > 0
	s.direct = run.Workspace == policy.Direct || run.Workspace == "" && (run.Box == "" || run.Box == box.HarnessBox)
	switch {
	case run.Box == box.HarnessBox && (ownPolicy || !s.direct):
		return fault.Usage("box %s is shared with hooks and shims, and takes its policy from the configuration alone", run.Box).
			Hint("leave --box out, or put the settings in config.toml")
	case s.direct:
		if ownPolicy {
			run.Box = cmp.Or(run.Box, mcpBox)
		}
		s.flags = box.ForHarness(s.flags)
	default:
		run.Workspace, run.Harness = cmp.Or(run.Workspace, policy.Review), policy.NoHarness
		run.Rm, run.Plan, run.Yolo, run.Quiet = off, off, off, off
		s.upFlags = append(s.upFlags, "--workspace="+string(run.Workspace), "--harness="+policy.NoHarness, "--rm=false", "--plan=false", "--yolo=false")
	}
	return err
}

// enter moves to the project's root, where the box's keeper will start too.
func (s *served) enter(dir string) error {
	if err := os.Chdir(cmp.Or(dir, ".")); err != nil {
		return noProjectAt(dir)
	}
	project, err := thisProject()
	if err != nil {
		return err
	}
	if err := project.Check(); err != nil {
		return fault.Usage("%w", err).Hint("name the project with --project DIR")
	}
	s.root = project.Root
	return os.Chdir(s.root)
}

// takeStdio keeps stdin and stdout for the protocol. Whatever else writes to
// stdout then reaches stderr, and whatever reads stdin finds it empty.
func takeStdio() (in, out *os.File, err error) {
	null, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(null)
	var taken [2]*os.File
	for fd, standIn := range []int{null, 2} {
		own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
		if err != nil {
			return nil, nil, err
		}
		taken[fd] = os.NewFile(uintptr(own), [...]string{"stdin", "stdout"}[fd])
		if err := unix.Dup2(standIn, fd); err != nil {
			return nil, nil, err
		}
	}
	return taken[0], taken[1], nil
}
