package box

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"cordon/internal/console"
	"cordon/internal/fault"
	"cordon/internal/keeper"
	"cordon/internal/output"
	"cordon/internal/policy"
	"cordon/internal/sys/unix"
	"cordon/internal/wire"
)

// unfailing is a writer that is no terminal, for any number of streams. A reader
// that has gone is no reason for the command to fail.
type unfailing struct {
	sync.Mutex
	to io.Writer
}

func (u *unfailing) Write(p []byte) (int, error) {
	u.Lock()
	defer u.Unlock()
	if u.to != nil {
		_, _ = u.to.Write(p)
	}
	return len(p), nil
}

// chore is what an aide runs.
type chore struct {
	purpose, name string // see journal.Start
	argv          []string
	dir           policy.Subdir
	env           []policy.Assignment
	timeout       policy.Duration
}

// hire finds an aide's command, logs its start and applies the exec rules. Unless
// it fails, the aide is to be dismissed.
func (l *liveBox) hire(ctx context.Context, c chore) (*run, error) {
	r := &run{liveBox: l, id: newID(), began: time.Now(), note: l.Notify, uncounted: true}
	limits, dir := l.Policy.Limits, filepath.Join(l.Root, string(c.dir))
	limits.Timeout = c.timeout
	env := l.sandbox.view.Environment(l.Host, dir, slices.Concat(l.Policy.Env, policy.Variables(c.env)))
	r.command = l.sandbox.command(c.argv, env, dir, limits)
	r.command.cause, r.command.alone, r.command.ended = l.cause, func() bool { return false }, func() { _ = r.command.End() }
	r.command.memoryKills = l.sandbox.MemoryKills()

	l.mu.Lock()
	closed := l.closed
	if !closed {
		l.aides = append(l.aides, r)
		l.aiding.Add(1)
	}
	l.mu.Unlock()
	if closed {
		r.command.Release()
		return nil, cmp.Or(l.cause(), errDown)
	}
	r.undo = append(r.undo, r.command.Release)
	start := r.startRecord()
	start.Purpose, start.Name, start.Harness = c.purpose, c.name, ""
	if err := r.find(start, byContext(ctx)); err != nil {
		if r.result = r.result.failedWith(err); r.result.Code == StatusNotFound && fault.HintOf(err) == "" {
			err = fault.New("%w", err).Hint("check the name in its run key, or install the program, on the host or in a setup step before it")
		}
		return nil, errors.Join(err, r.dismiss())
	}
	return r, nil
}

// byContext is the interruption of a run that ends with ctx.
func byContext(ctx context.Context) interruption {
	return func(asking context.Context) syscall.Signal {
		select {
		case <-ctx.Done():
			return unix.SIGTERM
		case <-asking.Done():
			return 0
		}
	}
}

// perform runs an aide's command to its end, or to that of ctx, and ends whatever
// the command leaves. started may be nil.
func (r *run) perform(ctx context.Context, out io.Writer, capture *output.Capture, started func()) error {
	w := &unfailing{to: out}
	return r.performOn(ctx, console.Streams{Out: w, Err: w, Capture: capture}, started)
}

func (r *run) performOn(ctx context.Context, streams console.Streams, started func()) (err error) {
	over := make(chan struct{})
	var stopping sync.WaitGroup
	p := announced{gated{r.command, r.liveBox}, func() {
		stopping.Go(func() { r.stopWith(ctx, over) })
		if started != nil {
			started()
		}
	}}
	wanted, giveUp := context.WithCancel(ctx)
	defer giveUp()
	defer context.AfterFunc(r.life, giveUp)()
	s := supervision{process: p, limit: r.command.limits.Timeout, unwanted: wanted.Done()}
	r.result.Ending, err = s.run(streams)
	close(over)
	stopping.Wait()
	for _, f := range s.unfinished {
		keeper.Discard(f)
	}
	r.output = streams.Capture.Raw()
	return err
}

// dismiss seals an aide's exit.
func (r *run) dismiss() error {
	defer r.aiding.Done()
	unwind(&r.undo)
	r.mu.Lock()
	r.aides = slices.DeleteFunc(r.aides, func(other *run) bool { return other == r })
	r.mu.Unlock()
	return r.finish(nil)
}

// announced is a process that says when it has started.
type announced struct {
	process
	started func()
}

func (a announced) spawn(onTerminal [3]bool, foreground bool, pipes []*os.File) (Ending, error) {
	end, err := a.process.spawn(onTerminal, foreground, pipes)
	if err == nil {
		a.started()
	}
	return end, err
}

// stopWith ends an aide's processes if ctx ends before over is closed.
func (r *run) stopWith(ctx context.Context, over <-chan struct{}) {
	select {
	case <-over:
		return
	case <-ctx.Done():
	}
	if r.life.Err() == nil { // else the box's end does it
		r.command.Signal(unix.SIGTERM, wire.Offspring)
	}
	select {
	case <-over:
	case <-time.After(grace):
		_ = r.command.End()
	}
}

// how says how a command ended, to follow "it".
func (e Ending) how() string { return cmp.Or(e.Reason, "exited with status "+strconv.Itoa(e.Code)) }
