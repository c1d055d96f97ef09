package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/journal"
	"cordon/internal/output"
	"cordon/internal/policy"
	"cordon/internal/prep"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
	"cordon/internal/trust"
	"cordon/internal/view"
)

// A box that writes through could swap a trusted script between its check and its
// run. So each such box holds a shared flock on the directory of the project's
// boxes, and prep commands that depend on files hold an exclusive one.

func (b *Box) lockProject(how int) (*os.File, error) { return fsx.Lock(b.boxesDir(), how) }

// prepareHost does what has to be done on the host before the box opens.
func (l *liveBox) prepareHost(ctx context.Context, out io.Writer) error {
	if len(l.Policy.Config.Prep) > 0 && !l.onlyJudges() {
		if err := l.runPreps(ctx, out); err != nil {
			return err
		}
	}
	if err := l.enterShell(ctx, out); err != nil {
		return err
	}
	if l.Policy.Workspace != policy.Direct {
		return nil
	}
	dir, err := l.lockProject(unix.LOCK_SH)
	if err == nil {
		l.onClose(func() { _ = fsx.Release(dir) })
	}
	return err
}

func (l *liveBox) runPreps(ctx context.Context, out io.Writer) error {
	preps := l.Policy.Preps()
	var bound prep.Files
	if slices.ContainsFunc(preps, func(p policy.SourcedPrep) bool { return p.OfProject }) {
		store := trust.Of(l.Host.State, l.Root)
		waited := sayIfSlow(l.Notify, "waiting for the project's prep, which another command is running")
		unlock, err := store.Lock() // boxes that come up together take turns
		if waited(); err != nil {
			return err
		}
		defer unlock()
		if bound, err = store.Files(); err != nil {
			return err
		}
	}
	if len(bound) > 0 {
		dir, err := l.lockProject(unix.LOCK_EX | unix.LOCK_NB)
		if errors.Is(err, unix.EWOULDBLOCK) {
			return fault.New("prep runs files of the project on the host, and a live box with --workspace direct could change them under it").
				Hint("`cordon ls` shows the live boxes; end that one with `cordon down -b NAME`")
		} else if err != nil {
			return err
		}
		defer fsx.Release(dir)
	}
	for _, p := range preps {
		// Before each, since the one before may have brought in new content.
		switch changed, err := prep.Changed(l.Root, preps, bound); {
		case err != nil:
			return err
		case len(changed) > 0:
			return fault.New("prep would run on the host, and what it depends on has changed since it was trusted: %s", prep.Summary(changed)).
				Hint("read the change, then accept it with `cordon trust`")
		}
		line := text.Shell(l.access.redacted(p.Run)...)
		l.Notify("prep, on the host: " + line)
		if err := l.runPrep(ctx, p, bound, out); err != nil {
			return fault.New("prep %s: %w", line, err).Hint("%s", cmp.Or(fault.HintOf(err), "no box starts until it succeeds; mend it, or take it out of "+p.Source))
		}
	}
	return nil
}

func (l *liveBox) runPrep(ctx context.Context, p policy.SourcedPrep, bound prep.Files, out io.Writer) error {
	host := prep.Host{Root: l.Root, Write: l.Policy.Write, Dir: l.Root}
	// The operator's is meant for every project, so none may choose what it obeys.
	if !p.OfProject {
		if host.Dir, bound = l.Host.Home, nil; len(p.Inputs) > 0 {
			return fault.Usage("%s: only a project's prep has inputs, since only that is bound by trust", p.Source)
		}
	}
	own := policy.Spell(p.Env)
	slices.Reverse(own)
	path := host.Path(view.Getenv(append(own, l.Host.Environ...), "PATH"))
	program, err := host.Program(p.Run[0], path, bound)
	if err != nil {
		return err
	}
	env := slices.Concat(l.Host.Environ, policy.Spell(p.Env), []string{"PATH=" + path, "PWD=" + host.Dir, "CORDON_PROJECT=" + l.Root})
	return l.runOnHost(ctx, hostCommand{program: program, argv: p.Run, dir: host.Dir, env: env, timeout: p.Timeout}, out)
}

// hostCommand is one that runs on the host, uncontained.
type hostCommand struct {
	name, program, dir string
	argv, env          []string
	timeout            policy.Duration
	result             io.Writer // if set, it alone gets the command's stdout
}

// runOnHost logs a command as a run, and fails unless it succeeds.
func (l *liveBox) runOnHost(ctx context.Context, c hostCommand, out io.Writer) error {
	if v := l.Policy.DecideExec(c.argv); v.Decision != policy.Allow {
		return fault.New("refused by policy: the exec rule %q (%s) does not allow it", v.Match, v.Source)
	}
	r := &run{liveBox: l, id: newID(), began: time.Now(), uncounted: true}
	start := r.startRecord()
	start = journal.Start{
		Argv: l.access.redacted(c.argv), Dir: c.dir, Executable: c.program, PolicyDigest: start.PolicyDigest, GitHead: start.GitHead,
		Backend: "host", Workspace: string(policy.Direct), Purpose: journal.ForPrep, Name: c.name, Uncontained: true,
	}
	if executable, err := os.Open(c.program); err == nil {
		start.ExecutableSHA256 = r.hashExecutable(executable)
		_ = executable.Close()
	}
	if err := l.recordFor(r.id, start); err != nil {
		return err
	}

	limit := time.Duration(policy.Shortest(c.timeout, l.Policy.Limits.Timeout))
	if limit != 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	// It stays in this process's group, so that Ctrl-C and a password prompt reach it.
	cmd, capture, w := exec.CommandContext(ctx, c.program, c.argv[1:]...), new(output.Capture), &unfailing{to: out}
	cmd.Dir, cmd.Env = c.dir, c.env
	cmd.Stdout, cmd.Stderr = cmp.Or(c.result, capture.Tee(output.Stdout, w)), capture.Tee(output.Stderr, w)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(unix.SIGTERM) }, grace
	err := cmd.Run()
	r.result.Ending, r.output = prepEnding(cmd.ProcessState, err), capture.Raw()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && !errors.Is(err, exec.ErrWaitDelay) && err != nil {
		r.result.Ending = Ending{Code: StatusTimeout, Reason: fmt.Sprint("timed out after ", limit)}
	}
	err = l.recordFor(r.id, journal.Uncontained{Event: journal.Exit{
		Code: r.result.Code, Reason: r.result.Reason, DurationMS: time.Since(r.began).Milliseconds(), Uncounted: true, Output: r.keepOutput(),
	}})
	if err == nil && r.result.Code != 0 {
		err = errors.New("it " + r.result.how())
	}
	return err
}

func prepEnding(state *os.ProcessState, err error) Ending {
	if state == nil {
		return Ending{Code: StatusNotRunnable, Reason: "could not start: " + err.Error()}
	}
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return Ending{Code: 128 + int(status.Signal()), Reason: "ended by " + unix.SignalName(status.Signal())}
	}
	return Ending{Code: state.ExitCode()}
}
