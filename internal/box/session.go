package box

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/inside"
	"cordon/internal/journal"
	"cordon/internal/keeper"
	"cordon/internal/policy"
)

// Terms are what a Session asks for beside its box's policy.
type Terms struct {
	// Argv chooses the harness profile, as the command of `cordon run` does. It
	// may be empty.
	Argv []string
	// Over has a throwaway box see the project with these changes applied. They
	// may not overlap, nor conflict with the host's own. They can be closed once
	// Open has returned.
	Over []*Snapshot
	// Ops are more verbs for the box's programs. None is called after Close,
	// which waits for them, so none may call it.
	Ops inside.Ops
	// Sealed keeps other runs from joining. None can join a throwaway box anyway.
	Sealed bool
	// Known are values to redact from the start. The box gets nothing of them.
	Known []string
	// Setup takes what prep and setup steps write. It may be nil.
	Setup io.Writer

	above *gateway // see Annex
}

// Session is a live box that this process keeps for its own jobs. It leaves the
// process's signals alone, any number may be open at once, and any goroutine may
// use one. If the process dies, all in the box dies with it.
type Session struct {
	live  *liveBox
	ended func() (Result, error)
}

// Open brings the box up and does its setup steps; ctx bounds only that. Unless
// it fails, the session is to be closed. A step that fails gives ErrSetup.
//
// A named box that is warm and idle is taken down first. Any other that is live is
// refused, with ErrBusy in the chain, since its keeper has the secrets and the
// gateway. A throwaway box goes beside it. One with OwnVolumes or with Over is
// there to judge the project as it is, so no prep runs on the host for it.
func (b *Box) Open(ctx context.Context, terms Terms) (*Session, error) {
	if b.Uncontained() {
		return nil, fault.New("this command needs a box with walls, and the host backend has none").Hint("use --backend native")
	}
	if len(terms.Over) > 0 && (!b.Policy.Throwaway || b.Policy.Workspace == policy.Direct) {
		return nil, errors.New("only a throwaway box with a review or read-only workspace can be laid over changes")
	}
	own := *b // a harness adds to the policy of this one
	l, err := own.joinOrKeep(newID(), terms.Argv, displacing(ctx))
	if l == nil {
		return nil, err
	}
	l.hosted, l.access.ops, l.access.above = &terms, terms.Ops, terms.above
	for _, value := range terms.Known {
		l.access.vault.Know(value)
	}
	s := &Session{live: l}
	s.ended = sync.OnceValues(s.end)
	if err := s.open(ctx); err != nil {
		_, closeErr := s.Close()
		return nil, errors.Join(err, closeErr)
	}
	// Whoever takes the box down waits for it to be sealed, whatever the caller is at.
	context.AfterFunc(l.life, func() { _, _ = s.ended() })
	return s, nil
}

func (l *liveBox) errHosted() error {
	return fault.New("box %s is kept by a cordon command for its own work (process %d)", l.Name, os.Getpid()).
		Hint("wait for that, end it with `cordon down%s`, or use another box with --box NAME", l.Name.Flag())
}

// onlyJudges reports whether the box is there to try the project as it is.
func (l *liveBox) onlyJudges() bool {
	return l.hosted != nil && l.Policy.Throwaway && (l.OwnVolumes || len(l.hosted.Over) > 0)
}

func (s *Session) open(ctx context.Context) error {
	l, terms := s.live, s.live.hosted
	if err := l.prepareHost(ctx, terms.Setup); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if err := l.layOver(terms.Over); err != nil {
		return err
	}
	l.impatient = byContext(ctx)
	if err := l.open(nil); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	l.serve()
	err := l.provide(need{nil, l.Policy.Config.Setup, terms.Setup, l.Notify, byContext(ctx)})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Close ends every process in the box, those of runs that have joined too,
// settles what is pending and seals the log. A throwaway box is then gone. The
// result has what is pending and what the gateway refused. Any later call gives
// the same.
func (s *Session) Close() (Result, error) { return s.ended() }

func (s *Session) end() (result Result, err error) {
	l := s.live
	if l.sandbox != nil {
		l.end(errDown, grace)
		<-l.empty
		l.aiding.Wait()
		result.Layers = l.sandbox.Layers
	}
	err = l.settle(&result, l.wasCutShort())
	return result, errors.Join(err, l.close())
}

// Done is closed when the box has been ended: by Close, `cordon down` or a failure.
func (s *Session) Done() <-chan struct{} { return s.live.life.Done() }

// Err says why the box has been ended, or is nil.
func (s *Session) Err() error { return context.Cause(s.live.life) }

// Policy is the box's, with what its harness has added. It is not to be changed.
func (s *Session) Policy() *policy.Policy { return s.live.Policy }

// Harness names the profile that Terms.Argv chose, or is empty.
func (s *Session) Harness() string { return s.live.access.harness }

// Record appends to the box's log and seals it, also once the box has ended.
// The caller redacts.
func (s *Session) Record(run string, events ...journal.Event) error {
	l := s.live
	if !l.visit() {
		return l.Record(run, events...)
	}
	defer l.visits.Done()
	for _, e := range events {
		if err := l.recordFor(run, e); err != nil {
			return err
		}
	}
	return l.seal()
}

// visit keeps the log open until visits.Done is called, unless the box is on its way down.
func (l *liveBox) visit() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.visits.Add(1)
	}
	return !l.closed
}

// Record appends to the log of a box, live or not, and seals it. It makes the box
// if need be. The caller redacts.
func (b *Box) Record(run string, events ...journal.Event) error {
	if err := b.create(); err != nil {
		return err
	}
	shared, err := b.share()
	if err != nil {
		return err
	}
	defer fsx.Release(shared)
	log, err := b.OpenLog()
	if err != nil {
		return err
	}
	for _, e := range events {
		if err := log.Append(run, e); err != nil {
			return errors.Join(err, log.Close())
		}
	}
	return log.Close()
}

// Preside logs the start of a run that has no process in the box: a loop in the
// supervisor, which acts through the session's jobs. Of job it uses Argv, Dir,
// Purpose and Name. The caller records the exit.
func (s *Session) Preside(job Job) (Launch, error) {
	r := &run{liveBox: s.live}
	start := r.startRecord()
	start.Argv, start.Dir = r.access.redacted(job.Argv), filepath.Join(r.Root, string(job.Dir))
	start.Purpose, start.Name, start.Layers, start.Image = job.Purpose, job.Name, r.sandbox.Layers, r.sandbox.image
	launch := Launch{newID(), start}
	r.mu.Lock()
	r.presiding = append(r.presiding, keeper.Run{ID: launch.Run, Argv: start.Argv, Since: time.Now().UnixMilli()})
	r.mu.Unlock()
	return launch, s.Record(launch.Run, start)
}
