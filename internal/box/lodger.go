package box

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"sync"

	"cordon/internal/approve"
	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/keeper"
	"cordon/internal/policy"
)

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

// Annex refuses: a box that this process kept would miss the keeper's drops.
func (l *Lodger) Annex(context.Context, *Box) (*Session, error) {
	return nil, fault.New("it needs a box beside the agent's, and box %s is kept by another process", l.box.Name).
		Hint("end that with `cordon down%s`, use another box with --box NAME, or give the server shared = true", l.box.Name.Flag())
}

// Record implements Venue.
func (l *Lodger) Record(run string, events ...journal.Event) error {
	return l.box.Record(run, events...)
}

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
