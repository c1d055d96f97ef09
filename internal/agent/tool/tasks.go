package tool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"cordon/internal/box"
	"cordon/internal/transcript"
)

const (
	maxRunning = 16 // commands of one agent
	maxEnded   = 16 // whose output can still be read
)

// task is one command.
type task struct {
	number         int
	kill           context.CancelFunc
	started, ended chan struct{}
	output         transcript.Buffer
	// These are set when it has ended.
	outcome box.Outcome
	err     error
	stopped bool
}

// finish runs the job to its end. redactor is what writes to t.output.
func (t *task) finish(ctx context.Context, session box.Venue, redactor io.Closer, job box.Job) {
	defer close(t.ended)
	t.outcome, t.err = session.Run(ctx, job)
	_ = redactor.Close() // a transcript takes everything
	t.stopped = ctx.Err() != nil && (t.err != nil || t.outcome.Code != 0)
}

func (t *task) running() bool {
	select {
	case <-t.ended:
		return false
	default:
		return true
	}
}

func (t *task) stop() {
	t.kill()
	<-t.ended
}

func (t *task) state() string {
	switch {
	case t.running():
		return "running"
	case t.stopped:
		return "stopped"
	}
	return ending(t.outcome, t.err)
}

// tasks is all that one agent has running.
type tasks struct {
	ctx    context.Context // ends with the agent
	cancel context.CancelFunc
	parent *tasks
	live   sync.WaitGroup // counts the children's too
	// closing, of the root, keeps a start from slipping past a close.
	closing sync.Mutex

	mu   sync.Mutex
	all  []*task
	made int
}

func newTasks(parent *tasks) *tasks {
	ts := &tasks{ctx: context.Background(), parent: parent}
	if parent != nil {
		ts.ctx = parent.ctx
	}
	ts.ctx, ts.cancel = context.WithCancel(ts.ctx)
	return ts
}

func (ts *tasks) root() *tasks {
	if ts.parent == nil {
		return ts
	}
	return ts.parent.root()
}

// spawn runs f in the background. Its context ends, and it is waited for, when
// the agent or one above it is closed.
func (ts *tasks) spawn(f func(context.Context)) (kill context.CancelFunc, err error) {
	ts.root().closing.Lock()
	defer ts.root().closing.Unlock()
	if ts.ctx.Err() != nil {
		return nil, errors.New("the run has ended")
	}
	for at := ts; at != nil; at = at.parent {
		at.live.Add(1)
	}
	ctx, kill := context.WithCancel(ts.ctx)
	go func() {
		f(ctx)
		kill()
		for at := ts; at != nil; at = at.parent {
			at.live.Done()
		}
	}()
	return kill, nil
}

func (ts *tasks) close() {
	ts.root().closing.Lock()
	ts.cancel()
	ts.root().closing.Unlock()
	ts.live.Wait()
}

// start runs a job, and keeps its redacted output.
func (ts *tasks) start(session box.Venue, job box.Job) (_ *task, err error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ended := slices.DeleteFunc(slices.Clone(ts.all), (*task).running)
	if len(ts.all)-len(ended) >= maxRunning {
		return nil, fmt.Errorf("%d commands are running, which is the limit; stop one with task_stop", maxRunning)
	}
	t := &task{number: ts.made + 1, started: make(chan struct{}), ended: make(chan struct{})}
	t.kill, err = ts.spawn(func(ctx context.Context) {
		out := session.Redacting(&t.output)
		job.Stdout, job.Stderr, job.Started = out, out, func(box.Launch) { close(t.started) }
		t.finish(ctx, session, out, job)
	})
	if err != nil {
		return nil, err
	}
	// One that still runs counts as new, or a server's last words would be the first to go.
	running := slices.DeleteFunc(ts.all, func(t *task) bool { return slices.Contains(ended, t) })
	ts.all, ts.made = slices.Concat(ended[max(0, len(ended)-maxEnded):], running, []*task{t}), t.number
	return t, nil
}

func (ts *tasks) find(number int) (*task, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if i := slices.IndexFunc(ts.all, func(t *task) bool { return t.number == number }); i >= 0 {
		return ts.all[i], nil
	}
	return nil, fmt.Errorf("there is no task %d; tasks end with the run that started them, and the last %d to end are kept", number, maxEnded)
}
