package box

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cordon/internal/approve"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/keeper"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// Venue is a live box in which a loop of this process has jobs run: a Session,
// or a Lodger. The methods are as a Session's.
type Venue interface {
	Preside(Job) (Launch, error)
	Run(context.Context, Job) (Outcome, error)
	Annex(context.Context, *Box) (*Session, error)
	Record(run string, events ...journal.Event) error
	Redact(text string) string
	Redacting(io.Writer) io.WriteCloser
	Know(value string)
	Placeholder(name string) (placeholder string, bound bool)
	DecideTool(name, subject string) policy.Verdict
	Drop(action policy.Action, match string) error
	Desk() *approve.Desk
	Policy() *policy.Policy
	Done() <-chan struct{}
	Err() error
	Close() (Result, error)
}

// Lodger is a Venue that another process keeps. It joins as a run does, and the
// rules, drops and secrets are the keeper's. A box has one at most.
type Lodger struct {
	box    *Box
	keeper *joined
	launch Launch
	desk   *approve.Desk

	asking  sync.Mutex
	answers chan keeper.Message // closed when the keeper has no more to say
	life    context.Context
	end     context.CancelCauseFunc
	closed  func() (Result, error)
}

// Lodging is what a Lodger asks for.
type Lodging struct {
	// Argv is what `cordon status` shows.
	Argv []string
	// Known are keys to redact. A box that has been given one refuses, and so does
	// one that sees a file of Hidden.
	Known, Hidden []string
	// Setup takes what setup steps write. It may be nil.
	Setup io.Writer
	// OnTerminal has the box's own questions wait for an answer.
	OnTerminal bool
}

// Lodge joins the box if that is live, and else fails with ErrNotLive. ctx bounds
// only the joining.
func (b *Box) Lodge(ctx context.Context, terms Lodging) (*Lodger, error) {
	own, p := *b, *b.Policy
	own.Policy = &p
	j, err := b.callKeeper(keeper.Message{Lodge: &keeper.Lodge{Known: terms.Known, Hidden: terms.Hidden, Join: keeper.Join{
		Argv: terms.Argv, Dir: b.Dir, Environ: b.Host.Environ, Env: p.Env, OnTerminal: terms.OnTerminal, Asked: b.asking(),
	}}})
	if err != nil {
		return nil, err
	}
	j.stderr = terms.Setup
	l := &Lodger{box: &own, keeper: j, answers: make(chan keeper.Message, 1)}
	disarm := context.AfterFunc(ctx, func() { _ = j.Close() })
	m, err := j.firstAnswer(func(m keeper.Message) bool { return m.Lodged != nil })
	if !disarm() {
		err = context.Cause(ctx)
	} else if err == nil {
		err = json.Unmarshal([]byte(m.Lodged.Launch), &l.launch)
	}
	var closeDesk func() error
	if err == nil {
		l.desk, closeDesk, err = own.OpenDesk(l.Redact)
	}
	if err != nil {
		_ = j.Close()
		return nil, err
	}
	p.Workspace, p.Limits.Timeout = policy.Workspace(l.launch.Workspace), cmp.Or(p.Limits.Timeout, m.Lodged.Timeout)
	l.life, l.end = context.WithCancelCause(context.Background())
	l.closed = sync.OnceValues(func() (Result, error) {
		deskErr := closeDesk()
		result, err := l.leave()
		return result, errors.Join(deskErr, err)
	})
	go l.listen()
	return l, nil
}

func (l *Lodger) listen() {
	defer close(l.answers)
	for {
		m, _, err := l.keeper.expect(func(m keeper.Message) bool { return m.Answer != nil || m.Ended != nil || m.Done != nil })
		switch {
		case err != nil:
			l.end(err)
			return
		case m.Ended != nil:
			l.end(m.Ended.Error.Unpack())
		default:
			l.answers <- m
		}
	}
}

// exchange returns an empty message if the keeper has gone.
func (l *Lodger) exchange(m keeper.Message) keeper.Message {
	l.asking.Lock()
	defer l.asking.Unlock()
	if l.keeper.Send(m) != nil {
		return keeper.Message{}
	}
	return <-l.answers
}

func (l *Lodger) query(op keeper.Op, name, subject string) keeper.Answer {
	if m := l.exchange(keeper.Message{Query: &keeper.Query{Op: op, Name: name, Subject: subject}}); m.Answer != nil {
		return *m.Answer
	}
	return keeper.Answer{Error: keeper.Pack(cmp.Or(l.Err(), l.keeper.gone()))}
}

// Close leaves the box, which lives on if it has other runs or is warm. The
// jobs are the caller's to end first.
func (l *Lodger) Close() (Result, error) { return l.closed() }

func (l *Lodger) leave() (result Result, err error) {
	defer l.keeper.Close()
	l.end(errors.New("it has left the box"))
	result.Layers = l.launch.Layers
	if m := l.exchange(keeper.Message{Finish: new(keeper.Finish)}); m.Done != nil {
		err = readReport(m.Done, &result)
	}
	return result, err
}

// Preside implements Venue.
func (l *Lodger) Preside(job Job) (Launch, error) {
	launch := l.launch
	launch.Argv, launch.Dir = job.Argv, filepath.Join(l.box.Root, string(job.Dir))
	launch.Purpose, launch.Name = job.Purpose, job.Name
	return launch, l.Record(launch.Run, launch.Start)
}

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

// Annex refuses: a box that this process kept would miss the keeper's drops.
func (l *Lodger) Annex(context.Context, *Box) (*Session, error) {
	return nil, fault.New("it needs a box beside the agent's, and box %s is kept by another process", l.box.Name).
		Hint("end that with `cordon down%s`, use another box with --box NAME, or give the server shared = true", l.box.flag())
}

// Record implements Venue.
func (l *Lodger) Record(run string, events ...journal.Event) error {
	return l.box.Record(run, events...)
}

// withheld stands for a text that no keeper was there to redact.
const withheld = "[redacted]"

// Redact implements Venue. Without its keeper it lets nothing through.
func (l *Lodger) Redact(text string) string {
	const mostInAMessage = 1 << 20
	if len(text) > mostInAMessage {
		var out strings.Builder
		w := l.Redacting(&out)
		if _, err := io.WriteString(w, text); errors.Join(err, w.Close()) != nil {
			return withheld
		}
		return out.String()
	}
	if a := l.query(keeper.OpRedact, "", text); a.Error == nil || text == "" {
		return a.Text
	}
	return withheld
}

// Redacting implements Venue.
func (l *Lodger) Redacting(to io.Writer) io.WriteCloser {
	from, w := io.Pipe()
	done := make(chan error, 1)
	go func() {
		err := l.box.redacting(context.Background(), keeper.Asked{}, to, func(f *os.File) error {
			_, err := io.Copy(f, from)
			return err
		})
		_ = from.CloseWithError(err)
		done <- err
	}()
	return awaited{w, sync.OnceValue(func() error { return <-done })}
}

// awaited is a pipe whose Close waits for its reader.
type awaited struct {
	*io.PipeWriter
	wait func() error
}

func (a awaited) Close() error { return errors.Join(a.PipeWriter.Close(), a.wait()) }

// Know implements Venue.
func (l *Lodger) Know(value string) { l.query(keeper.OpKnow, "", value) }

// Placeholder implements Venue.
func (l *Lodger) Placeholder(name string) (string, bool) {
	placeholder := l.query(keeper.OpPlaceholder, name, "").Text
	return placeholder, placeholder != ""
}

// DecideTool implements Venue. Without its keeper it denies.
func (l *Lodger) DecideTool(name, subject string) policy.Verdict {
	if a := l.query(keeper.OpDecideTool, name, subject); a.Error == nil {
		return a.Verdict
	}
	return policy.Verdict{Decision: policy.Deny, Match: "*", Source: "the end of the box"}
}

// Drop implements Venue. It holds for as long as the box is live.
func (l *Lodger) Drop(action policy.Action, match string) error {
	return l.query(keeper.OpDrop, string(action), match).Error.Unpack()
}

// Desk has the questions that this process asks. The box's own wait with its keeper.
func (l *Lodger) Desk() *approve.Desk { return l.desk }

// Policy is the caller's, with the workspace and time-out that the box has.
func (l *Lodger) Policy() *policy.Policy { return l.box.Policy }

// Done implements Venue.
func (l *Lodger) Done() <-chan struct{} { return l.life.Done() }

// Err implements Venue.
func (l *Lodger) Err() error { return context.Cause(l.life) }
