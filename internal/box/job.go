package box

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"cordon/internal/console"
	"cordon/internal/journal"
	"cordon/internal/keeper"
	"cordon/internal/output"
	"cordon/internal/policy"
)

// Job is one command of a Session.
type Job struct {
	// Argv is the command, and empty for that of the Terms. One that starts as
	// that does gets what the harness profile adds, such as the flag of --yolo.
	Argv []string
	Dir  policy.Subdir // beneath the project's top
	Env  []policy.Assignment
	// Stdin may be nil. A Read that is under way when the command ends is not
	// waited for, so close a pipe after Run.
	Stdin io.Reader
	// Stdout and Stderr get the output as it comes, unredacted; either may be nil.
	// They are never written at the same time, so one writer may be both. A slow
	// one holds the command up; one that blocks is left behind in its Write, three
	// seconds after the job is told to end. None of the three gives the command a terminal.
	Stdout, Stderr io.Writer
	// Timeout, if set, holds beside limits.timeout.
	Timeout policy.Duration
	// Purpose and Name go in the start record.
	Purpose, Name string
	// Started, if set, is called once the start is logged and the exec rules have
	// let it pass. The command starts when it returns.
	Started func(Launch)
}

// Launch is what the log says of a job's start.
type Launch struct {
	Run string // its id
	journal.Start
}

// Outcome is what came of a Job. Its Code is set even when Run fails, and its
// Launch is empty if nothing was logged. Refused lists what the gateway refused
// to anyone in the box meanwhile, and Pending is left empty.
type Outcome struct {
	Result
	Launch Launch
}

// Run runs a job under the exec rules, and returns when its exit is sealed and
// all that it started has ended. Any number may go on at once.
//
// At the time-out, or when ctx ends, its processes get SIGTERM, and SIGKILL three
// seconds later. A time-out is an ending, with StatusTimeout and ByLimit, and the
// end of ctx is an error. So is a command that is not found or is refused.
func (s *Session) Run(ctx context.Context, job Job) (Outcome, error) {
	r := &run{liveBox: s.live, id: newID(), began: time.Now(), uncounted: true}
	err := r.takeOn(ctx, job)
	if err == nil {
		err = r.do(ctx, job)
		unwind(&r.undo)
		r.result = r.result.failedWith(err)
		if ctx.Err() != nil && !r.result.ByLimit && (err != nil || r.result.Code != 0) {
			r.result.Ending, err = stoppedEnding(), context.Cause(ctx)
		}
		err = errors.Join(err, r.finish(nil))
	} else {
		r.result.Code = StatusRefused
	}
	return Outcome{r.result, r.launched()}, err
}

func (r *run) launched() Launch {
	if !r.logged {
		return Launch{}
	}
	return Launch{r.id, r.start}
}

// takeOn makes a job one of the box's runs.
func (r *run) takeOn(ctx context.Context, job Job) error {
	if err := cmp.Or(context.Cause(ctx), context.Cause(r.life)); err != nil {
		return err
	}
	argv, err := r.argvOf(job)
	if err != nil {
		return err
	}
	if job.Dir != "" && !filepath.IsLocal(string(job.Dir)) {
		return errors.New(string(job.Dir) + " is not a directory inside the project")
	}
	dir := filepath.Join(r.Root, string(job.Dir))
	env := r.sandbox.view.Environment(r.Host, dir, slices.Concat(r.Policy.Env, policy.Variables(job.Env)))
	err = r.begin(argv, env, dir, policy.Shortest(job.Timeout, r.Policy.Limits.Timeout), false)
	if errors.Is(err, keeper.ErrAbsent) {
		return cmp.Or(r.cause(), errDown)
	}
	return err
}

func (r *run) argvOf(job Job) ([]string, error) {
	switch terms := r.termsArgv(); {
	case len(job.Argv) == 0 && len(terms) == 0:
		return nil, errors.New("the job has no command")
	case len(job.Argv) == 0, slices.Equal(job.Argv, terms):
		return r.access.argv, nil
	case !r.ofHarness(job):
		return job.Argv, nil
	}
	p := r.asked
	join := &keeper.Join{Argv: job.Argv, Env: p.Env, Yolo: p.Yolo, YoloByFlag: p.YoloByFlag, Asked: keeper.Asked{Harness: p.Harness}}
	a, err := r.harnessOf(join, r.Host, r.Notify)
	if err != nil {
		return nil, err
	}
	return a.argv, nil
}

// termsArgv is empty for the jobs of a Lodger.
func (l *liveBox) termsArgv() []string {
	if l.hosted == nil {
		return nil
	}
	return l.hosted.Argv
}

func (r *run) ofHarness(job Job) bool {
	terms := r.termsArgv()
	return r.access.harness != "" && len(terms) > 0 && (len(job.Argv) == 0 || job.Argv[0] == terms[0])
}

// do takes a job from its start record to the end of its output.
func (r *run) do(ctx context.Context, job Job) error {
	c, ended := r.command, r.command.ended
	c.ended, c.memoryKills = func() { _ = c.End(); ended() }, r.sandbox.MemoryKills()
	r.result.Layers = r.sandbox.Layers
	before := r.refusedSoFar()
	defer func() {
		news := r.refusedSince(before)
		r.result.Refused, r.result.Unreached, r.result.Unsigned = news.Refused, news.Unreached, news.Unsigned
	}()
	if err := r.beforeRun(r.Notify); err != nil {
		return err
	}
	start := r.startRecord()
	if start.Purpose, start.Name = job.Purpose, job.Name; !r.ofHarness(job) {
		start.Harness = ""
	}
	if err := r.find(start, byContext(ctx)); err != nil {
		return err
	}
	if job.Started != nil {
		job.Started(r.launched())
	}
	turns := new(sync.Mutex)
	streams := console.Streams{Out: inTurn{turns, job.Stdout}, Err: inTurn{turns, job.Stderr}, Capture: new(output.Capture)}
	if job.Stdin != nil {
		streams.In = struct{ io.Reader }{job.Stdin}
	}
	return r.performOn(ctx, streams, nil)
}

// inTurn is a writer that takes turns with another.
type inTurn struct {
	turns *sync.Mutex
	to    io.Writer
}

func (w inTurn) Write(p []byte) (int, error) {
	w.turns.Lock()
	defer w.turns.Unlock()
	return cmp.Or(w.to, io.Discard).Write(p)
}
