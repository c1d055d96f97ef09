package box

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"cordon/internal/console"
	"cordon/internal/fault"
	"cordon/internal/keeper"
	"cordon/internal/policy"
	"cordon/internal/view"
)

// HarnessBox is the usual box for the commands of a harness that stays on the host.
const HarnessBox policy.BoxName = "harness"

// GuardedFlag makes the keeper that `cordon up` starts keep a guarded box.
const GuardedFlag = "guarded"

// mostStarts bounds how often one command brings its box up. Only a policy that
// keeps changing, or a box that keeps ending, needs more than one.
const mostStarts = 5

var errPolicyChanged = errors.New("the box was ended because its policy has changed; the next command gets a new one")

// Contained is a command of a harness that stays on the host.
type Contained struct {
	Argv    []string
	Streams console.Streams
	// From names the harness, for the log.
	From string
	// Signals passes this process's signals on to the command. Without it, any
	// number of commands may go on at once.
	Signals bool
	// FinalDir, if set, is told where in the project the command's shell ended
	// up, if that is known. Argv must then be a shell with -c.
	FinalDir func(dir string)
}

// ForHarness returns flags with all that a guarded box needs laid over them.
func ForHarness(flags policy.Layer) policy.Layer {
	run, off := &flags.Run, new(bool)
	run.Box, run.Workspace, run.Harness = cmp.Or(run.Box, HarnessBox), policy.Direct, policy.NoHarness
	run.Rm, run.Plan, run.Yolo, run.Quiet = off, off, off, off
	return flags
}

// Contain runs a command in a guarded box: one that is warm, writes through to
// the project but for its held paths, and follows the configuration. It brings
// the box up if need be. open loads the policy, with the flags of [ForHarness],
// and is called again whenever that may have changed. When ctx ends, the
// command's processes are killed.
func Contain(ctx context.Context, open func() (*Box, error), c Contained) (result Result, err error) {
	defer func() { result = result.failedWith(err) }()
	catch := func() <-chan os.Signal { return nil }
	if c.Signals {
		signals := newSignals()
		defer signals.release()
		catch = signals.catch
	}
	for starts := 0; ; starts++ {
		b, err := open()
		if err != nil {
			return result, err
		}
		if err := b.checkGuardable(); err != nil {
			return result, err
		}
		b.Guarded, b.Insists, b.from = true, true, c.From
		if result, err = b.joinGuarded(ctx, c, catch); !errors.Is(err, ErrNotLive) {
			return result, err
		}
		if starts == mostStarts {
			return result, fault.New("box %s has ended %d times before the command could start", b.Name, starts).Hint("`cordon log%s` says why", b.Name.Flag())
		}
		if err := cmp.Or(context.Cause(ctx), b.bringUp()); err != nil {
			return result, err
		}
	}
}

func (b *Box) checkGuardable() error {
	switch err := b.Check(); {
	case err != nil:
		return err
	case b.Policy.Backend != "native":
		return fault.New("the policy has run.backend = %q, which cannot guard the project, so the command was not run", b.Policy.Backend).
			Hint("`cordon policy explain` says where that is set; a harness on the host needs the native backend")
	case b.Policy.Workspace != policy.Direct:
		return fault.New("the policy has run.workspace = %q, and a harness on the host needs its commands to write through", b.Policy.Workspace).
			Hint("`cordon policy explain` says where that is set; or put the whole harness in a box with `cordon run`")
	case !view.Within(b.Dir, b.Root):
		return fault.New("the working directory, %s, is outside the project, %s, so the command was not run", b.Dir, b.Root).
			Hint("start commands in the project; the box sees nothing else of yours")
	}
	return b.checkOwnProgram()
}

func (b *Box) joinGuarded(ctx context.Context, c Contained, signals func() <-chan os.Signal) (Result, error) {
	if c.FinalDir == nil {
		return b.joinUntil(ctx, c.Argv, c.Streams, signals)
	}
	name := ".cordon-cwd-" + newID()
	argv, err := ReportingDir(c.Argv, `>|"$`+finalDirVariable+`"`)
	if err != nil {
		return Result{}, err
	}
	told, p := *b, *b.Policy
	told.Policy, p.Env = &p, append(slices.Clone(p.Env), policy.Variable(finalDirVariable+"="+b.Host.Home+"/"+name))
	result, err := told.joinUntil(ctx, argv, c.Streams, signals)
	if dir := b.takeFinalDir(name); dir != "" {
		c.FinalDir(dir)
	}
	return result, err
}

// bringUp starts a keeper, which reads the policy for itself. If another has
// won the race, the join finds out whether that one will do.
func (b *Box) bringUp() error {
	top, project := *b, *b.Project
	top.Project, project.Dir, top.Insists = &project, b.Root, false
	var said strings.Builder
	started, err := top.Up(b.upFlags(), &said)
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll("\n"+said.String(), "\ncordon: ", "\n")), "\n")
	if errors.Is(err, ErrReported) {
		return fault.New("box %s could not come up, so the command was not run", b.Name).Hint("%s", strings.Join(lines, "\n"))
	}
	if started {
		for _, line := range append(b.Policy.Notices(), lines...) {
			if line != "" {
				b.Notify(line)
			}
		}
	}
	return err
}

// follow ends a guarded box whose policy is no longer the configuration's. The
// keeper does that itself, so that no client can end the box's successor.
func (l *liveBox) follow(asked keeper.Asked) error {
	switch {
	case !asked.Guarded:
	case !l.Guarded:
		return fault.New("box %s is live for other work, and does not guard the project's held paths", l.Name).
			Hint("end it with `cordon down%s`, or use another box", l.Name.Flag())
	case asked.Insists && len(difference(shared(l.asked), asked.Settings)) > 0:
		l.end(errPolicyChanged, 0)
		return keeper.ErrAbsent
	}
	return nil
}
