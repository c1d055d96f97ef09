package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/agent"
	"cordon/internal/box"
	"cordon/internal/fault"
	"cordon/internal/harness"
	"cordon/internal/lastrun"
	"cordon/internal/policy"
	"cordon/internal/sys/unix"
	"cordon/internal/work"
)

// workFlags are those of work that are not keys.
type workFlags struct {
	redFirst, allowWarnings, noComplete bool
}

func (a *app) workCommand() *cobra.Command {
	var f workFlags
	cmd := a.withWorkFlags(&f, &cobra.Command{
		Use:   "work [flags] GOAL -- HARNESS [ARG...]",
		Short: "Have an agent work until the checks prove its change",
		Long: `Freeze a goal and the project's checks, run an agent in a box, check its change,
and hand failures back, up to a limit of rounds, time or no progress. The agent
gets its brief on stdin. claude, codex, gemini and opencode need no flags.

The exit status is 0 when the work is complete, 1 when it is not proven, and 3
when it waits for a person. The change stays pending, for diff and apply.`,
		Example: `  cordon work "Fix the off-by-one in pagination" -- claude
  cordon work --route reviewed --rounds 3 --allow @npm "Add CSV export" -- codex
  cordon work status`,
	})
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if cmd.ArgsLenAtDash() != 1 || len(args) < 2 || args[1] == "" {
			return fault.Usage("work takes one goal, and after -- the agent's command").Hint("as in: cordon work \"Fix the build\" -- claude\nsee `cordon work --help` for its other commands")
		}
		return work.CheckGoal(args[0])
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return a.beginWork(cmd, f, args[0], args[1:]) }
	const outside, inside = "Commands", "For an agent at work, inside its box"
	cmd.AddGroup(&cobra.Group{ID: outside}, &cobra.Group{ID: inside})
	cmd.AddCommand(group(outside,
		a.workStatusCommand(), a.workResumeCommand(), a.workCompleteCommand(), a.workCancelCommand(),
		a.workAdviceCommand(), a.workPromoteCommand())...)
	cmd.AddCommand(group(inside, a.workVerbs()...)...)
	return cmd
}

// withAgentFlags adds the flags of run to a command that has its own exit statuses.
func (a *app) withAgentFlags(cmd *cobra.Command) *cobra.Command {
	a.withRunFlags(cmd).Annotations = nil
	cmd.Flags().SetInterspersed(true)
	cmd.Flags().Lookup("json").Usage = "print the outcome as JSON"
	cmd.Flags().Lookup("quiet").Usage = "print neither progress nor what the agents write"
	cmd.Flags().Lookup("timeout").Usage = "end each turn of an agent, and each check, after this long"
	return cmd
}

func (a *app) withWorkFlags(f *workFlags, cmd *cobra.Command) *cobra.Command {
	flags, keys := cmd.Flags(), &a.flags.Work
	flags.Var(one(&keys.Route, "ROUTE"), "route", "the least route: direct, verified (default), reviewed or split")
	flags.Var(one(&keys.Rounds, "N"), "rounds", "stop after this many rounds (default 5)")
	flags.Var(one(&keys.Stall, "N"), "stall", "stop after this many rounds in a row with no new change (default 2)")
	flags.Var(one(&keys.Time, "TIME"), "time", "stop after this long (default 2h)")
	flags.BoolVar(&f.redFirst, "red-first", false, "demand that the checks fail without the change")
	flags.BoolVar(&f.allowWarnings, "allow-warnings", false, "accept a pass although tests were deleted or skipped, or fewer ran")
	flags.BoolVar(&f.noComplete, "no-complete", false, "stop at verified, and leave the rest to cordon work complete")
	return a.withAgentFlags(cmd)
}

// givenFlags spells each flag of this command line as one word.
func givenFlags(cmd *cobra.Command, except ...string) (words []string) {
	// It has been parsed before, and nothing is set again.
	_ = cmd.Flags().ParseAll(os.Args[1:], func(f *pflag.Flag, value string) error {
		if !slices.Contains(except, f.Name) {
			words = append(words, "--"+f.Name+"="+value)
		}
		return nil
	})
	return words
}

// workBox returns the box that the flags name, with every effect gated.
func (a *app) workBox() (*box.Box, error) {
	if box.Inside() {
		return nil, fault.New("this is inside a box, and work is driven from outside").Hint("an agent at work has the verbs that its brief lists")
	} else if a.flagError != nil {
		return nil, a.flagError
	}
	a.flags.Approvals.Effects = new(true)
	project, p, err := a.load()
	if err != nil {
		return nil, err
	}
	b := project.Box(p, a.note)
	if !p.Quiet {
		b.Progress, b.Waiting = a.progress(), a.waiting
	}
	return b, nil
}

func (a *app) beginWork(cmd *cobra.Command, f workFlags, goal string, argv []string) error {
	b, err := a.workBox()
	if err != nil {
		return err
	}
	for _, line := range b.Policy.Notices() {
		a.note(line)
	}
	kept := lastrun.Of(b.Dir, givenFlags(cmd, "box", "json", "quiet", "plan", "red-first", "allow-warnings"), nil)
	m := work.Manifest{Goal: goal, Agent: argv, RedFirst: f.redFirst, AllowWarnings: f.allowWarnings, Dir: kept.Dir, Flags: kept.Flags, Withheld: kept.Withheld}
	if err := m.Freeze(b); err != nil {
		return err
	}
	if agent.IsCommand(argv) {
		if _, err := agent.ParseCommand(argv); err != nil {
			return err
		}
	}
	if b.Policy.Plan {
		return a.plan(b, harness.Headless(argv))
	}
	return a.driveWork(b, f, func(ctx context.Context, o work.Options) (*work.Work, error) {
		w, err := work.Begin(b, m)
		if err != nil {
			return nil, err
		}
		if pending, err := b.Pending(); err == nil && !pending.Empty() {
			a.notef("the work includes what box %s holds already: %s", b.Name, describePending(pending))
		}
		return w, w.Run(ctx, o)
	})
}

func (a *app) workOptions(b *box.Box) work.Options {
	o := work.Options{Progress: func(string) {}, Attended: isTerminal(a.stderr)}
	if !b.Policy.Quiet {
		o.Output, o.Progress = a.stderr.file(), a.note
	}
	o.Reload = func() (*policy.Policy, error) {
		_, p, err := a.loadFor(b.Project)
		return p, err
	}
	return o
}

// untilSignalled ends at a signal to stop, and leaves a second one to the kernel.
func untilSignalled() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// driveWork calls drive under the work's lock, and reports where that has led.
func (a *app) driveWork(b *box.Box, f workFlags, drive func(context.Context, work.Options) (*work.Work, error)) error {
	ctx, stop := untilSignalled()
	defer stop()
	unlock, err := work.Lock(b)
	if err != nil {
		return err
	}
	o := a.workOptions(b)
	o.StopAtVerified = f.noComplete
	w, err := drive(ctx, o)
	if unlock(); w == nil {
		return err
	} else if err != nil {
		a.printError(err)
	}
	s, statusErr := a.reportWork(b, w)
	switch {
	case statusErr != nil:
		return statusErr
	case s.Waiting && err == nil:
		return exitStatus(statusWaiting)
	case err != nil, s.Stale != "", s.State != work.Complete && s.State != work.Verified:
		return exitStatus(statusNo)
	}
	return nil
}
