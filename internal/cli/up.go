package cli

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cordon/internal/box"
	"cordon/internal/detach"
	"cordon/internal/fault"
	"cordon/internal/policy"
)

func (a *app) upCommand() *cobra.Command {
	var keep, guarded bool
	cmd := a.withRunFlags(&cobra.Command{
		Use:   "up [flags]",
		Short: "Keep a box alive in the background, for runs to join",
		Long: `Keep a box alive in the background, until ` + "`cordon down`" + ` or until it has had no run
for a while. Each run then joins it: it starts sooner, and finds the processes and
the localhost that earlier runs left. The flags are those of run, and set the
policy of every run that joins.`,
		Example: `  cordon up --allow @npm -p 3000
  cordon up --harness claude --idle 2h`,
		Args: cobra.NoArgs,
	})
	cmd.Annotations = nil
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.up(cmd, keep, guarded) }
	f := cmd.Flags()
	f.Var(one(&a.flags.Warm.Idle, "TIME"), "idle", "end the box when it has had no run for this long (default 30m)")
	f.BoolVar(&keep, box.KeeperFlag, false, "be the keeper")
	f.BoolVar(&guarded, box.GuardedFlag, false, "keep a box for a harness on the host")
	f.Lookup("json").Usage = "print JSON"
	for _, name := range []string{box.KeeperFlag, box.GuardedFlag, "rm", "yolo"} {
		f.Lookup(name).Hidden = true
	}
	return cmd
}

// insists reports whether any flag asks for a policy, as opposed to something
// that each run in a box may have its own way.
func insists(cmd *cobra.Command, except ...string) (insists bool) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		own := []string{"box", "timeout", "quiet", "env", "harness", "yolo", "rm", "plan", "json", "idle", box.KeeperFlag, box.GuardedFlag}
		insists = insists || !slices.Contains(own, f.Name) && !slices.Contains(except, f.Name)
	})
	return insists
}

func (a *app) up(cmd *cobra.Command, keep, guarded bool) error {
	if a.flagError != nil {
		return a.flagError
	}
	if guarded {
		a.flags = box.ForHarness(a.flags)
	}
	project, p, err := a.load()
	if err != nil {
		return err
	}
	b := project.Box(p, a.note)
	b.Insists, b.SetsIdle, b.Guarded = insists(cmd), a.flags.Warm.Idle != 0, guarded
	switch {
	case p.Throwaway:
		return fault.Usage("a throwaway box lasts for one run, so it cannot be kept").Hint("add --rm=false, or leave --rm out")
	case policy.On(a.flags.Run.Yolo):
		return fault.Usage("--yolo is for one run").Hint("bring the box up with --harness NAME, and give --yolo to `cordon run`")
	case p.Plan:
		return a.plan(b, nil)
	case keep:
		return b.Keep(detach.Ready)
	}
	for _, line := range p.Notices() {
		a.note(line)
	}
	at := slices.Index(os.Args[1:], cmd.Name()) + 1
	done := func() {}
	if !p.Quiet {
		done = a.waiting("starting the box")
	}
	started, err := b.Up(slices.Concat(os.Args[1:at], os.Args[at+1:]), a.stderr)
	done()
	switch {
	case errors.Is(err, box.ErrReported) && fault.IsUsage(err):
		return exitStatus(statusUsage)
	case errors.Is(err, box.ErrReported):
		return exitStatus(statusNo)
	case err != nil:
		return err
	}
	state, err := b.Live()
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(struct {
			Box  string    `json:"box"`
			Live *liveJSON `json:"live"`
		}{string(b.Name), describeLive(state)})
	case p.Quiet || state == nil:
	case started:
		a.notef("box %s is up, until `cordon down%s` or %s without a run", b.Name, a.inBox(b), briefly(state.Idle))
	default:
		a.notef("box %s is already up", b.Name)
	}
	return nil
}
