package box

import (
	"cmp"
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"cordon/internal/backend"
	"cordon/internal/keeper"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// serve lets others join a box that is open.
func (l *liveBox) serve() {
	if l.listener == nil {
		return
	}
	l.noteGuest()
	go l.listener.Serve(l)
	go func() {
		select {
		case <-l.sandbox.Gone():
			l.mu.Lock()
			expected := l.closed
			l.mu.Unlock()
			if !expected {
				l.end(backend.ErrGuestGone, 0)
			}
		case <-l.over:
		}
	}()
}

// Down implements keeper.Handler.
func (l *liveBox) Down() (stays bool) {
	l.end(errDown, grace)
	<-l.over
	return l.hosted != nil
}

// Talk implements keeper.Handler.
func (l *liveBox) Talk(c *keeper.Conn) {
	// A client that is suspended must not keep an ended box from being sealed.
	defer context.AfterFunc(l.life, func() { _ = c.SetDeadline(time.Now().Add(2 * grace)) })()
	m, files, err := c.Receive()
	wire.CloseAll(files)
	switch {
	case err != nil:
		return
	case m.Join != nil:
		err = l.serveRun(c, m.Join)
	case m.Borrow != nil:
		if err = l.tender.lend(c, m.Borrow); err == nil {
			return
		}
	case m.Redact != nil:
		if err = l.lendRedactor(c, *m.Redact); err == nil {
			return
		}
	case m.Lodge != nil:
		if err = l.serveLodger(c, m.Lodge); err == nil {
			return
		}
	case m.Job != nil:
		if err = l.serveJob(c, m.Job); err == nil {
			return
		}
	case m.Keep != nil:
		if err = l.keepUp(m.Keep); err == nil && l.warm {
			err = l.provideAgain(c, m.Keep.Asked)
		}
	}
	switch {
	case errors.Is(err, keeper.ErrAbsent):
		<-l.over // and then the client may start anew
	case err != nil:
		_ = c.Send(failed(Ending{Code: StatusRefused}, err))
	case m.Join == nil:
		_ = c.Send(keeper.Message{State: l.state()})
	}
}

func failed(end Ending, err error) keeper.Message {
	packed := pack(end, err)
	return keeper.Message{Failed: &packed}
}

func (l *liveBox) state() *keeper.State {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := &keeper.State{PID: os.Getpid(), Warm: l.warm, Since: l.since.UnixMilli(), Idle: l.idle, Addresses: l.addresses}
	for _, service := range l.services {
		s.Services = append(s.Services, service.Service)
	}
	s.Runs = append(s.Runs, l.presiding...)
	for _, r := range l.runs {
		s.Runs = append(s.Runs, keeper.Run{ID: r.id, Argv: l.access.redacted(r.command.argv), Since: r.began.UnixMilli()})
	}
	return s
}

// visit is a run whose streams are in another process.
type visit struct {
	*run
	conn *keeper.Conn
	// ended is closed when the command has ended, and is nil until it has started.
	ended  chan struct{}
	ending Ending
	// stopped says that the client has had the run killed.
	stopped bool
}

// serveRun returns an error only if the run has not begun.
func (l *liveBox) serveRun(c *keeper.Conn, join *keeper.Join) error {
	v := &visit{run: &run{liveBox: l, id: newID(), began: time.Now(), joined: true}, conn: c}
	note := func(line string) { _ = c.Send(keeper.Message{Note: &line}) }
	v.note = note
	terms, err := l.admit(join, note)
	if err != nil {
		return err
	}
	if l.notes != nil {
		defer l.notes.listen(note)()
	}
	timeout := policy.Shortest(cmp.Or(join.Timeout, terms.timeout), join.Within)
	if err := v.begin(terms.argv, terms.env, join.Dir, timeout, join.OnTerminal); err != nil {
		return err
	}
	defer l.visits.Done()
	v.command.memoryKills = l.sandbox.MemoryKills()
	before := l.refusedSoFar()
	start := v.startRecord()
	start.Harness, start.From = terms.harness, join.From
	if err = l.beforeRun(note); err == nil {
		err = l.provideFor(v.run, c, join.Asked)
	}
	if err == nil {
		err = v.find(start, v.hungUp)
	}
	var unfinished []*os.File
	if err == nil {
		_ = c.Send(keeper.Message{Joined: &keeper.Joined{ID: v.id, Timeout: timeout}})
		unfinished = v.converse()
	}
	unwind(&v.undo)
	if err == nil {
		l.sentry.afterCommand(v.id, note)
	}
	done := new(keeper.Done)
	if v.uncounted = join.Quiet || err != nil; !v.uncounted {
		v.writeReport(done, before, note)
	}
	finishErr := v.finish(unfinished)
	if done.Error = keeper.Pack(finishErr); err != nil {
		_ = c.Send(failed(v.result.Ending, errors.Join(err, finishErr)))
	} else {
		_ = c.Send(keeper.Message{Done: done})
	}
	return nil
}

// converse does as the client says until it has finished or gone, and leaves the
// ending in the result.
func (v *visit) converse() (unfinished []*os.File) {
	for {
		m, files, _ := v.conn.Receive()
		switch {
		case m.Finish != nil && (v.ended == nil || isClosed(v.ended)):
			v.result.Ending, _ = unpack(&m.Finish.Ending)
			if v.output = m.Finish.Output; v.stopped && v.result.Code == stoppedEnding().Code {
				v.result.Ending = stoppedEnding()
			}
			if m.Finish.Error != nil && v.result.Code == 0 {
				v.result.Code = StatusRefused
			}
			if v.ended == nil {
				_ = v.command.End() // the guest may hold a terminal for it
			}
			return files
		case m.OpenTerminal != nil && v.ended == nil:
			v.openTerminal()
		case m.Spawn != nil && v.ended == nil:
			v.spawn(m.Spawn, files)
		case m.Signal != nil && m.Signal.To != wire.Everyone:
			v.command.Signal(syscall.Signal(m.Signal.Number), m.Signal.To)
		case m.Stop != nil && v.ended != nil:
			if v.stopped = !isClosed(v.ended); v.stopped {
				_ = v.command.End()
			}
		default:
			wire.CloseAll(files)
			v.stopped = v.stopped || m.Stop != nil
			v.abandon()
			return nil
		}
	}
}

func (v *visit) openTerminal() {
	master, err := v.command.OpenTerminal()
	if err != nil {
		_ = v.conn.Send(failed(refusal(cmp.Or(v.cause(), err))))
		return
	}
	defer master.Close()
	_ = v.conn.Send(keeper.Message{Terminal: &struct{}{}}, master)
}

func (v *visit) spawn(s *keeper.Spawn, pipes []*os.File) {
	end, err := gated{v.command, v.liveBox}.spawn(s.OnTerminal, s.Foreground, pipes)
	wire.CloseAll(pipes)
	if err != nil {
		_ = v.conn.Send(failed(end, err))
		return
	}
	_ = v.conn.Send(keeper.Message{Started: &struct{}{}})
	v.ended = make(chan struct{})
	go func() {
		var err error
		v.ending, err = v.command.wait(func(sig syscall.Signal) {
			_ = v.conn.Send(keeper.Message{Stopped: &wire.Stopped{Signal: int(sig)}})
		})
		packed := pack(v.ending, err)
		close(v.ended)
		_ = v.conn.Send(keeper.Message{Ended: &packed})
	}()
}

// abandon ends the run of a client that has gone, or has spoken out of turn.
func (v *visit) abandon() {
	_ = v.conn.Close()
	if v.ended != nil && isClosed(v.ended) {
		v.result.Ending = v.ending
		return
	}
	_ = v.command.End()
	if v.ended != nil {
		<-v.ended
	}
	v.result.Ending = Ending{Code: 128 + int(syscall.SIGKILL), Reason: "its cordon was killed"}
	if v.stopped {
		v.result.Ending = stoppedEnding()
	}
}

func stoppedEnding() Ending {
	return Ending{Code: 128 + int(syscall.SIGKILL), Reason: "stopped by its caller"}
}

// beforeRun readies a live box for one more command.
func (l *liveBox) beforeRun(note func(string)) error {
	if _, err := l.diskWatch().headroom(); err != nil {
		return err
	}
	if err := l.sentry.beforeCommand(); err != nil {
		return err
	}
	return l.tender.beforeJoin(note)
}
