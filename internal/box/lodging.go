package box

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/keeper"
	"cordon/internal/policy"
	"cordon/internal/view"
	"cordon/internal/wire"
)

// serveLodger is the keeper's side of a Lodger. It returns an error only if the
// run has not begun.
func (l *liveBox) serveLodger(c *keeper.Conn, lodge *keeper.Lodge) error {
	if l.hosted != nil || l.Guarded || !l.lodged.CompareAndSwap(false, true) {
		return fault.New("box %s %w: another agent or command is at work in it", l.Name, ErrBusy).
			Hint("wait for that, end it with `cordon down%s`, which keeps its changes, or use another box with --box NAME", l.Name.Flag())
	}
	note := func(line string) { _ = c.Send(keeper.Message{Note: &line}) }
	r := &run{liveBox: l, id: newID(), began: time.Now(), joined: true, note: note}
	terms, err := l.admit(&lodge.Join, note)
	if err == nil {
		err = l.refuseHolding(lodge, terms.env)
	}
	if err == nil {
		err = r.begin(lodge.Argv, terms.env, lodge.Dir, 0, lodge.OnTerminal)
	}
	if err != nil {
		l.lodged.Store(false)
		return err
	}
	defer l.visits.Done()
	for _, value := range lodge.Known {
		l.access.vault.Know(value)
	}
	before, done := l.refusedSoFar(), new(keeper.Done)
	if err = l.beforeRun(note); err == nil {
		err = l.provideFor(r, c, lodge.Asked)
	}
	if err == nil {
		start := r.startRecord()
		start.Layers, start.Image, start.Harness = l.sandbox.Layers, l.sandbox.image, ""
		launch, _ := json.Marshal(Launch{r.id, start}) // it has only strings
		_ = c.Send(keeper.Message{Lodged: &keeper.Lodged{Launch: string(launch), Timeout: terms.timeout}})
		l.answerQueries(c)
	}
	unwind(&r.undo)
	if err == nil && l.life.Err() == nil {
		r.writeReport(done, before, note)
	}
	l.lodged.Store(false)
	if l.leave(r); err != nil {
		_ = c.Send(failed(Ending{Code: StatusRefused}, err))
	} else {
		_ = c.Send(keeper.Message{Done: done})
	}
	return nil
}

// refuseHolding refuses if the box's programs can read a key that the lodger keeps from them.
func (l *liveBox) refuseHolding(lodge *keeper.Lodge, env []string) error {
	refuse := func(where string) error {
		return fault.Usage("box %s is live, and has the provider's key in %s", l.Name, where).
			Hint("end it with `cordon down%s`, or use another box with --box NAME", l.Name.Flag())
	}
	if shown := l.Unhidden(lodge.Hidden); len(shown) > 0 {
		return refuse(shown[0])
	}
	const shortest = 12 // a shorter one may be part of anything
	given := slices.Concat(env, l.sandbox.view.Env)
	for _, e := range l.Policy.Exposed {
		value, _ := l.access.lookup(e.Name) // the box came up, so it was found
		given = append(given, e.Name+"="+value)
	}
	for _, variable := range given {
		name, has, _ := strings.Cut(variable, "=")
		if slices.ContainsFunc(lodge.Known, func(v string) bool { return len(v) >= shortest && strings.Contains(has, v) }) {
			return refuse(name)
		}
	}
	return nil
}

// Unhidden returns those of the project's files that the policy does not hide.
func (b *Box) Unhidden(files []string) []string {
	hidden, _, _ := view.Hidden(b.Policy.Hide, b.Root) // a bad pattern hides nothing
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		return slices.ContainsFunc(hidden, func(path string) bool { return view.Within(file, path) })
	})
}

// answerQueries returns when the client has finished or gone.
func (l *liveBox) answerQueries(c *keeper.Conn) {
	defer context.AfterFunc(l.life, func() {
		end := pack(refusal(context.Cause(l.life)))
		_ = c.Send(keeper.Message{Ended: &end})
	})()
	s := &Session{live: l}
	for {
		m, files, _ := c.Receive()
		if wire.CloseAll(files); m.Query == nil {
			return
		}
		var a keeper.Answer
		switch q := m.Query; q.Op {
		case keeper.OpRedact:
			a.Text = s.Redact(q.Subject)
		case keeper.OpKnow:
			s.live.access.vault.Know(q.Subject)
		case keeper.OpPlaceholder:
			a.Text, _ = s.Placeholder(q.Name)
		case keeper.OpDecideTool:
			a.Verdict = s.DecideTool(q.Name, q.Subject)
		case keeper.OpDrop:
			a.Error = keeper.Pack(s.Drop(policy.Action(q.Name), q.Subject))
		}
		if c.Send(keeper.Message{Answer: &a}) != nil {
			return
		}
	}
}

// serveJob runs a job of the lodger's. It returns an error only if that has not begun.
func (l *liveBox) serveJob(c *keeper.Conn, job *keeper.Job) error {
	if !l.lodged.Load() || !l.visit() {
		return cmp.Or(l.cause(), errDown)
	}
	defer l.visits.Done()
	_ = c.Send(keeper.Message{State: new(keeper.State)})
	m, streams, _ := c.Receive()
	if m.Spawn == nil || len(streams) != 3 {
		wire.CloseAll(streams)
		return errors.New("the job has no streams")
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() { // it ends with the connection
		_, files, _ := c.Receive()
		wire.CloseAll(files)
		stop()
	}()
	outcome, err := (&Session{live: l}).Run(ctx, Job{
		Argv: job.Argv, Dir: job.Dir, Env: job.Env, Timeout: job.Timeout, Purpose: job.Purpose, Name: job.Name,
		Stdin: streams[0], Stdout: streams[1], Stderr: streams[2],
		Started: func(launch Launch) {
			data, _ := json.Marshal(launch) // it has only strings
			_ = c.Send(keeper.Message{Launched: new(string(data))})
		},
	})
	wire.CloseAll(streams[1:])
	report, _ := json.Marshal(outcome) // and this only strings and numbers
	_ = c.Send(keeper.Message{Done: &keeper.Done{Report: string(report), Error: keeper.Pack(err)}})
	_ = streams[0].Close()
	return nil
}
