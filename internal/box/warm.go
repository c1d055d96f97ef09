package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"cordon/internal/backend"
	"cordon/internal/backend/native/clone"
	"cordon/internal/detach"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/keeper"
	"cordon/internal/policy"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
)

// KeeperFlag makes `cordon up` keep the box itself.
const KeeperFlag = "keeper"

// shortRun is how long `up` waits for runs that keep a box to end.
const shortRun = 3 * time.Second

// ErrReported is the error of a keeper that has said why it cannot start.
var ErrReported = errors.New("the box's keeper could not start")

// Up makes the box warm, unless it is, and reports whether it had to. flags are
// those of `cordon up` that add up to the box's policy. What the new keeper has to
// say goes to stderr. If that is a failure, the error has ErrReported in its chain.
func (b *Box) Up(flags []string, stderr io.Writer) (started bool, err error) {
	b.stderr = stderr
	if err := b.keepWarm(); !errors.Is(err, keeper.ErrAbsent) {
		return false, err
	}
	switch status, err := detach.Start(b.Host.Self, b.Dir, append([]string{"up", "--" + KeeperFlag}, flags...), b.Host.Environ, stderr); {
	case err != nil:
		return false, fmt.Errorf("starting the box's keeper: %w", err)
	case status == 2:
		return false, fault.Usage("%w", ErrReported)
	case status != 0:
		return false, ErrReported
	}
	return true, nil
}

// Keep is the whole life of a detached keeper. It calls ready when the box can be
// joined, and returns when the box has ended, or at once if it has a keeper.
func (b *Box) Keep(ready func() error) error {
	heard := &notes{starter: b.Notify}
	b.Notify, b.stderr = heard.say, os.Stderr
	l, err := b.joinOrKeep(newID(), nil, (*Box).keepWarm)
	if l == nil {
		return err
	}
	l.warm, l.idle, l.notes = true, b.Policy.Config.Warm.Idle, heard
	if err = l.prepareHost(context.Background(), b.stderr); err == nil {
		err = l.open(nil)
	}
	if err != nil {
		return errors.Join(err, l.settle(new(Result), true), l.close())
	}
	ends := make(chan os.Signal, 1)
	signal.Notify(ends, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	err = l.logUp()
	logged := err == nil
	if logged {
		l.afterUp()
		err = l.provideAtStart(ends)
	}
	if err = cmp.Or(err, l.cause()); err == nil {
		heard.detach()
		if err = ready(); err != nil && !l.closeIfUnwanted() {
			err = nil // its starter has given up, but others count on it by now
		}
	}
	if err != nil {
		l.fail(err)
	}
	l.stay(ends)
	l.aiding.Wait()

	var result Result
	err = errors.Join(err, l.settle(&result, l.wasCutShort()))
	if logged {
		why := errors.Join(l.whyEnded(), err)
		err = errors.Join(err, l.recordFor("", journal.Down{
			Reason: l.access.vault.Redact(why.Error()), DurationMS: time.Since(l.since).Milliseconds(), Changes: result.Pending.Count(),
		}))
	}
	return errors.Join(err, l.close())
}

// whyEnded includes a dead machine's console, which no run may have been there to show.
func (l *liveBox) whyEnded() error {
	cause := context.Cause(l.life)
	if !errors.Is(cause, backend.ErrGuestGone) {
		return cause
	}
	cause = l.sandbox.Ended(cause)
	if more := fault.HintOf(cause); more != "" {
		return fmt.Errorf("%w: %s", cause, more)
	}
	return cause
}

func (l *liveBox) logUp() error {
	start := (&run{liveBox: l}).startRecord()
	err := l.recordFor("", journal.Up{
		PolicyDigest: start.PolicyDigest, GitHead: start.GitHead, Backend: start.Backend, Workspace: start.Workspace,
		Harness: start.Harness, Secrets: start.Secrets, Exposed: start.Exposed, Layers: l.sandbox.Layers, Image: l.sandbox.image,
		IdleMS: time.Duration(l.idle).Milliseconds(),
	})
	if err != nil {
		return err
	}
	return l.seal()
}

// afterUp opens a warm box to runs, which wait for its environment as `cordon up` does.
func (l *liveBox) afterUp() {
	// The sign only saves time, so it is no failure to go without.
	if sign := l.sign(); os.MkdirAll(filepath.Dir(sign), 0o700) == nil && os.WriteFile(sign, nil, 0o600) == nil {
		l.onClose(l.removeSign)
	}
	l.mu.Lock()
	l.considerEnd()
	l.mu.Unlock()
	l.serve()
}

func (b *Box) sign() string { return filepath.Join(b.Host.State, clone.Sign(b.Root, string(b.Name))) }

func (b *Box) removeSign() { _ = os.Remove(b.sign()) }

// keepWarm asks the keeper, if there is one, to stay.
func (b *Box) keepWarm() error {
	if err := b.need(backend.Warmth, "`cordon up` and the commands of hooks, shims and MCP"); err != nil {
		return err
	}
	keep := &keeper.Keep{Asked: b.asking()}
	if b.SetsIdle {
		keep.Idle = b.Policy.Config.Warm.Idle
	}
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		state, err := b.askState(keeper.Message{Keep: keep})
		if err != nil || state.Warm {
			return err
		}
		if time.Since(start) > shortRun && len(state.Runs) > 0 {
			return fault.New("box %s is kept by a run (process %d, for %s), which cannot move to the background", b.Name, state.PID, text.Shell(state.Runs[0].Argv...)).
				Hint("other runs join it as it is; to keep it after them, wait for them or end them with `cordon down%s`, then try again", b.Name.Flag())
		}
	}
}

// keepUp is the keeper's side of keepWarm.
func (l *liveBox) keepUp(keep *keeper.Keep) error {
	if l.Uncontained() {
		return l.errAlone()
	}
	if l.hosted != nil {
		return l.errHosted()
	}
	if l.warm {
		if err := l.checkRoot(); err != nil {
			return err
		}
		if err := l.checkPolicy(keep.Asked); err != nil {
			return err
		}
		if name := keep.Harness; name != "" && name != policy.NoHarness && name != l.access.harness {
			return l.unfitFor(name, []string{"its profile"})
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return keeper.ErrAbsent
	}
	if l.warm {
		l.idle, l.wanted = cmp.Or(keep.Idle, l.idle), true
		l.considerEnd()
	}
	return nil
}

func (b *Box) askState(m keeper.Message) (*keeper.State, error) {
	j, err := b.callKeeper(m)
	if err != nil {
		return nil, err
	}
	defer j.Close()
	m, err = j.firstAnswer(func(m keeper.Message) bool { return m.State != nil })
	return m.State, err
}

// Live describes the box's keeper and runs. It returns nil if the box is not
// live, and an error if its keeper cannot say.
func (b *Box) Live() (*keeper.State, error) {
	state, err := b.askState(keeper.Message{Describe: &struct{}{}})
	if errors.Is(err, keeper.ErrAbsent) {
		return nil, nil
	}
	return state, err
}

// Down ends the box, and reports whether it was live. When it returns, the box's
// processes have ended and its log is sealed.
func (b *Box) Down() (was bool, err error) {
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		c, err := keeper.Dial(b.Path)
		if err == nil {
			err = c.Down()
			_ = c.Close()
		}
		if was = err == nil; !was && !errors.Is(err, keeper.ErrAbsent) {
			return false, err
		}
		switch purpose, held := b.holder(); {
		case was && (held || purpose != running): // a run that came since is not this command's business
			return true, nil
		case !held || purpose != running:
			return was, b.sealAfterKill()
		case time.Since(start) > patience:
			return false, fault.New("box %s %w with a run that cannot be reached", b.Name, ErrBusy).Hint("end that run where it was started")
		}
	}
}

// sealAfterKill does what the next run would do for a keeper that was killed.
func (b *Box) sealAfterKill() error {
	if exists, err := b.Exists(); !exists || err != nil {
		return err
	}
	if _, err := b.Settle(); err != nil {
		return err
	}
	log, err := b.OpenLog()
	if err != nil {
		return err
	}
	return log.Close()
}
