package box

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"cordon/internal/keeper"
	"cordon/internal/policy"
	"cordon/internal/sys/unix"
)

// environment is what a live box runs of its own accord: setup steps, services
// and their checks. Each is an aide, a run that is in the log like any other but
// has no user, and does not keep the box alive.
type environment struct {
	// aiding counts the aides whose exit is not yet in the log.
	aiding sync.WaitGroup

	// volumeIDs identify the box's volumes and their places.
	volumeIDs []string

	// The company's mu guards these.
	turn      chan struct{} // full while someone provides
	providing int           // those who have the turn or wait for it
	steps     []policy.Step // the latest that anyone has brought
	aides     []*run
	stepping  *run
	services  []*service
}

// need is someone's wish for the environment to be ready.
type need struct {
	run   *run          // nil for `cordon up`, which also starts again the services that have ended
	steps []policy.Step // empty to go by the box's
	// out takes what the steps write, and note what cordon has to say.
	out         io.Writer
	note        func(string)
	interrupted interruption
}

// provide returns when the setup is done and, in a warm box, the services have started.
func (l *liveBox) provide(n need) error {
	l.mu.Lock()
	if len(n.steps) > 0 {
		l.steps = n.steps
	}
	if n.steps = l.steps; len(n.steps) == 0 && (!l.warm || len(l.Policy.Config.Services) == 0) {
		l.mu.Unlock()
		return nil
	}
	if l.turn == nil {
		l.turn = make(chan struct{}, 1)
	}
	if l.providing++; n.run != nil {
		n.run.waits = true
	}
	l.mu.Unlock()

	ctx, cancel := context.WithCancelCause(l.life)
	caught := make(chan syscall.Signal, 1)
	go func() {
		sig := n.interrupted(ctx)
		cancel(errors.New("it was interrupted"))
		caught <- sig
	}()
	err := l.provideInTurn(ctx, n)
	cancel(nil)
	sig := <-caught

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.providing--; n.run != nil {
		n.run.waits, n.run.began = false, time.Now()
	}
	l.considerEnd()
	if sig != 0 {
		err = interruptedBy(sig)
		if n.run != nil {
			n.run.result.Ending = interruptedBy(sig).ending()
		}
	}
	return err
}

func (l *liveBox) provideInTurn(ctx context.Context, n need) error {
	waited := sayIfSlow(n.note, "waiting for the box's setup or services, which another command has started")
	defer waited()
	select {
	case l.turn <- struct{}{}:
		waited()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { <-l.turn }()
	if err := l.setUp(ctx, n); err != nil || !l.warm {
		return err
	}
	return l.startServices(ctx, n)
}

// sayIfSlow says what is being waited for, unless done is called within a second.
// Once done has returned, nothing is being said.
func sayIfSlow(note func(string), line string) (done func()) {
	said := make(chan struct{})
	timer := time.AfterFunc(time.Second, func() {
		defer close(said)
		note(line)
	})
	return sync.OnceFunc(func() {
		if !timer.Stop() {
			<-said
		}
	})
}

// provideFor is provide for a process that has called the keeper. r is nil unless it has joined.
func (l *liveBox) provideFor(r *run, c *keeper.Conn, asked keeper.Asked) error {
	if asked.Guarded { // such a box follows the configuration, also to no steps at all
		l.mu.Lock()
		l.steps = asked.Setup
		l.mu.Unlock()
	}
	return l.provide(need{
		run: r, steps: asked.Setup, out: toClient{c},
		note:        func(line string) { _ = c.Send(keeper.Message{Note: &line}) },
		interrupted: (&visit{run: &run{liveBox: l}, conn: c}).hungUp,
	})
}

// provideAgain serves a `cordon up` that has found the box warm.
func (l *liveBox) provideAgain(c *keeper.Conn, asked keeper.Asked) (err error) {
	if len(asked.Setup) > 0 {
		err = l.beforeRun(l.Notify)
	}
	if err == nil {
		err = l.provideFor(nil, c, asked)
	}
	if errors.Is(err, errIdle) {
		return nil // the idle time that it asked for has passed already
	}
	return err
}

// provideAtStart is for a keeper whose `cordon up` is waiting.
func (l *liveBox) provideAtStart(ends <-chan os.Signal) error {
	// If that has gone, the box still ends in order.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	return l.provide(need{nil, l.Policy.Config.Setup, l.stderr, l.Notify, bySignal(func() <-chan os.Signal { return ends })})
}

// toClient writes to the stderr of a process that has called the keeper.
type toClient struct{ *keeper.Conn }

func (c toClient) Write(p []byte) (int, error) {
	_ = c.Send(keeper.Message{Output: new(string(p))}) // one that has gone is an interruption
	return len(p), nil
}

// atWork lists the runs that may be behind what the box does. mu is held.
func (l *liveBox) atWork() []*run {
	if l.providing == 0 {
		return l.runs
	}
	runs := slices.DeleteFunc(slices.Clone(l.runs), func(r *run) bool { return r.waits })
	if l.stepping != nil {
		runs = append(runs, l.stepping)
	}
	return runs
}
