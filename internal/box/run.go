package box

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"cordon/internal/backend"
	"cordon/internal/console"
	"cordon/internal/egress"
	"cordon/internal/journal"
	"cordon/internal/keeper"
	"cordon/internal/output"
	"cordon/internal/policy"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// Result is what came of a run. Its Code is set even when Run fails.
type Result struct {
	Ending
	Layers  backend.Layers
	Refused []egress.Refusal
	// Unreached are the allowed hosts to which no connection could be made.
	Unreached []egress.Refusal `json:",omitempty"`
	// Unsigned says why the ssh-agent was not asked for a signature.
	Unsigned []string
	// Commands are those that the exec rules refused.
	Commands []RefusedCommand
	// SecretInArgv says that the log has the command line only in part.
	SecretInArgv bool
	Pending      Pending `json:"-"`
}

// run is one command in a live box, from its start record to its exit record. It
// lives in the keeper, wherever its streams are.
type run struct {
	*liveBox
	id      string
	began   time.Time
	command *command
	note    func(line string) // tells its user
	joined  bool              // its streams are in another process
	waits   bool              // for the box's environment; the company's mu guards it
	logged  bool              // its start is in the log
	start   journal.Start     // as it was logged
	// uncounted says that it ended with no look at what is pending.
	uncounted bool
	result    Result
	output    []output.Raw // the end of its streams, unredacted
	// undo is what has to be done as it ends, last first.
	undo []func()
}

func newID() string { return strings.ToLower(rand.Text()[:12]) }

// Run runs a command in the box. If the box is live the run joins it, and if not
// this process brings it up under the box's policy, and keeps it until its last
// run has ended. An empty argv is the user's shell.
func (b *Box) Run(argv []string, streams console.Streams) (result Result, err error) {
	r := &run{id: newID(), began: time.Now()}
	signals := newSignals()
	defer signals.release()
	r.liveBox, err = b.joinOrKeep(r.id, argv, func(asked *Box) (err error) {
		result, err = asked.join(argv, streams, signals.catch)
		return err
	})
	if r.liveBox != nil {
		err = r.keep(streams, signals)
		result = r.result
	}
	return result.failedWith(err), err
}

func (r Result) failedWith(err error) Result {
	if err != nil && r.Code != StatusNotFound && r.Code != StatusNotRunnable && !r.gaveUp() {
		r.Code = StatusRefused
	}
	return r
}

// keep takes the first run of a box from start to seal, and the box with it.
func (r *run) keep(streams console.Streams, signals *signals) error {
	unfinished, err := r.first(streams, signals)
	unwind(&r.undo)
	if r.closeIfAlone() {
		wire.CloseAll(unfinished)
		cutShort := err != nil || r.result.ByLimit || r.wasCutShort()
		return errors.Join(err, r.settle(&r.result, cutShort), r.logExit(), r.close())
	}
	r.uncounted = true
	err = errors.Join(err, r.finish(unfinished))
	r.stay(signals.catch())
	return errors.Join(err, r.settle(&r.result, r.wasCutShort()), r.close())
}

func (r *run) first(streams console.Streams, signals *signals) (unfinished []*os.File, err error) {
	// Until the view is worked out, Ctrl-C simply ends cordon. What takes a
	// while and needs no box overlaps the set-up.
	record := sync.OnceValue(r.startRecord)
	if err := r.prepareHost(context.Background(), streams.Err); err != nil {
		return nil, err
	}
	r.impatient = bySignal(signals.catch)
	if err := r.open(func() { go func() { signals.catch(); record() }() }); err != nil {
		if sig, ok := errors.AsType[interruptedBy](err); ok {
			r.result.Ending = sig.ending()
		}
		return nil, err
	}
	r.result.Layers = r.sandbox.Layers
	start := record()
	timeout := policy.Shortest(r.Policy.Limits.Timeout, r.task.Timeout)
	if err := r.begin(r.access.argv, r.firstEnv(), r.Dir, timeout, streams.OnTerminal()); err != nil {
		<-r.life.Done() // it has failed already
		return nil, context.Cause(r.life)
	}
	r.serve()
	if err := r.provide(need{r, r.Policy.Config.Setup, streams.Err, r.Notify, bySignal(signals.catch)}); err != nil {
		return nil, err
	}
	if err := r.find(start, bySignal(signals.catch)); err != nil {
		return nil, err
	}
	s := supervision{process: gated{r.command, r.liveBox}, signals: signals.catch(), limit: timeout}
	streams.Capture = new(output.Capture)
	r.result.Ending, err = s.run(streams)
	r.output = streams.Capture.Raw()
	return s.unfinished, err
}

// begin makes the run one of the box's.
func (r *run) begin(argv, env []string, dir string, timeout policy.Duration, onTerminal bool) error {
	if len(argv) == 0 {
		argv = []string{view.Getenv(env, "SHELL")}
	}
	limits := r.Policy.Limits
	limits.Timeout = timeout
	c := r.sandbox.command(argv, env, dir, limits)
	c.untrustedShell = r.untrustedShell
	c.cause, c.alone, c.ended = r.cause, r.closeIfAlone, sync.OnceFunc(r.commandEnded)
	r.command = c
	if err := r.enter(r); err != nil {
		c.Release()
		return err
	}
	r.undo = append(r.undo, c.Release, c.ended)
	if r.note == nil {
		r.note = r.Notify
	}
	if onTerminal {
		r.undo = append(r.undo, r.gateway.desk.Attend(func() { r.note(reminder) }))
	}
	return nil
}

// find looks the command up, logs the start, and applies the exec rules.
func (r *run) find(start journal.Start, interrupted interruption) (err error) {
	start.Argv, start.Dir = r.access.redacted(r.command.argv), r.command.dir
	r.result.SecretInArgv = !slices.Equal(start.Argv, r.command.argv)
	r.result.Ending, err = r.command.find(func(path string, executable *os.File) error { return r.logStart(start, path, executable) })
	if err == nil {
		r.result.Ending, err = r.admitCommand(interrupted)
	}
	return err
}

// gated is a command that starts only while its box lets commands start.
type gated struct {
	*command
	box *liveBox
}

func (g gated) spawn(onTerminal [3]bool, foreground bool, pipes []*os.File) (Ending, error) {
	g.box.gate.RLock()
	defer g.box.gate.RUnlock()
	return g.command.spawn(onTerminal, foreground, pipes)
}

// finish seals the exit of a run that its box outlives.
func (r *run) finish(unfinished []*os.File) error {
	defer r.leave(r)
	for _, f := range unfinished {
		keeper.Discard(f)
	}
	if err := r.logExit(); err != nil || !r.logged {
		return err
	}
	return r.seal()
}

// stay keeps the box for the runs that have joined it.
func (l *liveBox) stay(signals <-chan os.Signal) {
	if n := len(l.state().Runs); n > 0 && !l.warm && l.cause() == nil {
		l.Notify("the command has ended; cordon stays to keep box " + string(l.Name) + " for " + text.Count(n, "other run"))
	}
	for {
		select {
		case <-l.empty:
			return
		case sig := <-signals:
			// The terminal that has closed is not that of the others.
			if sig != unix.SIGHUP && isTerminating(sig) {
				go l.end(errors.New("the box's keeper was told to end"), grace)
			}
		}
	}
}
