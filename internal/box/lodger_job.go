package box

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"cordon/internal/keeper"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// Run implements Venue, save that the command does not wait for Started.
func (l *Lodger) Run(ctx context.Context, job Job) (outcome Outcome, err error) {
	outcome.Code = StatusRefused
	if err := cmp.Or(context.Cause(ctx), l.Err()); err != nil {
		return outcome, err
	}
	var env []policy.Assignment
	for _, v := range l.box.Policy.Env {
		if value, _ := l.box.Policy.Passes(v.Name(), l.box.Host.Getenv); value != "" || strings.Contains(string(v), "=") {
			env = append(env, policy.Assignment(v.Name()+"="+value))
		}
	}
	j, err := l.box.callKeeper(keeper.Message{Job: &keeper.Job{
		Argv: job.Argv, Dir: job.Dir, Env: append(env, job.Env...), Purpose: job.Purpose, Name: job.Name,
		Timeout: policy.Shortest(job.Timeout, l.box.Policy.Limits.Timeout),
	}})
	if err != nil {
		return outcome, err
	}
	defer j.Close()
	if _, _, err := j.expect(func(m keeper.Message) bool { return m.State != nil }); err != nil {
		return outcome, err
	}
	theirs, drain, err := pipesFor(job)
	if err != nil {
		return outcome, err
	}
	defer drain(ctx)
	err = j.Send(keeper.Message{Spawn: new(keeper.Spawn)}, theirs...)
	if wire.CloseAll(theirs); err != nil {
		return outcome, j.gone()
	}
	defer context.AfterFunc(ctx, j.stop)()
	for {
		m, _, err := j.expect(func(m keeper.Message) bool { return m.Launched != nil || m.Done != nil })
		switch {
		case err != nil:
			return outcome, cmp.Or(context.Cause(ctx), err)
		case m.Done != nil:
			if err = json.Unmarshal([]byte(m.Done.Report), &outcome); m.Done.Error != nil {
				err = cmp.Or(context.Cause(ctx), m.Done.Error.Unpack())
			}
			return outcome, err
		case job.Started != nil && json.Unmarshal([]byte(*m.Launched), &outcome.Launch) == nil:
			job.Started(outcome.Launch)
		}
	}
}

// pipesFor connects a job's streams to pipes, and returns their far ends. drain
// waits for the output; once its context has ended, not for long.
func pipesFor(job Job) (theirs []*os.File, drain func(context.Context), err error) {
	var ours []*os.File
	for i := range 3 {
		near, far, err := os.Pipe()
		if err != nil {
			wire.CloseAll(append(ours, theirs...))
			return nil, nil, err
		}
		if i == 0 {
			near, far = far, near
		}
		ours, theirs = append(ours, near), append(theirs, far)
	}
	go func() {
		if job.Stdin != nil {
			_, _ = io.Copy(ours[0], job.Stdin) // a command need not read it all
		}
		_ = ours[0].Close()
	}()
	turns, copied := new(sync.Mutex), make(chan struct{}, 2)
	for i, to := range []io.Writer{job.Stdout, job.Stderr} {
		go func() {
			_, _ = io.Copy(inTurn{turns, to}, ours[i+1]) // the command then finds its pipe closed
			_ = ours[i+1].Close()
			copied <- struct{}{}
		}()
	}
	return theirs, func(ctx context.Context) {
		defer wire.CloseAll(ours)
		late := make(chan struct{})
		defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, func() { close(late) }) })()
		for range 2 {
			select {
			case <-copied:
			case <-late:
			}
		}
	}, nil
}
