package box

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/backend"
	"cordon/internal/keeper"
	"cordon/internal/policy"
)

// errDown and errIdle are the orderly ends of a box.
var (
	errDown = errors.New("the box was taken down")
	errIdle = errors.New("the box was idle")
)

// trimAfter is how long an idle keeper holds on to the memory that its runs took.
const trimAfter = 2 * time.Second

// company is the runs of a live box, and with them the question of when it ends.
type company struct {
	// life ends, with a cause, when the box is ended over the heads of its runs.
	life   context.Context
	cancel context.CancelCauseFunc
	// empty is closed when the last run has left for good, and over when the
	// keeper has let go of the box.
	empty, over chan struct{}
	// gate is held for reading while a command starts, and for writing while
	// none may.
	gate sync.RWMutex
	// visits counts the joined runs that have not had their last word.
	visits sync.WaitGroup
	// lodged says that the box has its one Lodger.
	lodged atomic.Bool
	environment
	notes *notes // nil unless the keeper is detached

	mu       sync.Mutex
	runs     []*run
	commands int  // those of the runs that have not ended
	closed   bool // it takes no more runs
	wanted   bool // a run has joined it, or a second `up` has found it
	cutShort bool // the guest was killed, and may have been in the middle of something
	// presiding are the runs of Session.Preside, which last as long as the box.
	presiding []keeper.Run
	// idle is how long a warm box waits for its next run.
	idle      policy.Duration
	idleSince time.Time
	idleTimer *time.Timer
	trimTimer *time.Timer
}

func (c *company) init() {
	c.life, c.cancel = context.WithCancelCause(context.Background())
	c.empty, c.over = make(chan struct{}), make(chan struct{})
}

func (l *liveBox) outlastsRuns() bool { return l.warm || l.hosted != nil }

// enter fails with keeper.ErrAbsent if the box is on its way down.
func (l *liveBox) enter(r *run) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return keeper.ErrAbsent
	}
	l.runs, l.commands = append(l.runs, r), l.commands+1
	if r.joined {
		l.visits.Add(1)
		l.wanted = true
	}
	return nil
}

// commandEnded ends what is left in a box that is not warm, if no other command
// is there to use it.
func (l *liveBox) commandEnded() {
	l.mu.Lock()
	l.commands--
	l.mu.Unlock()
	if l.outlastsRuns() {
		return
	}
	l.gate.Lock()
	defer l.gate.Unlock()
	l.mu.Lock()
	last := l.commands == 0
	l.mu.Unlock()
	if last && l.cause() == nil {
		_ = l.sandbox.Clear(0) // if that fails, it kills the box
	}
}

// closeIfAlone has the box end with the one run that is in it, if that is so.
func (l *liveBox) closeIfAlone() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	alone := len(l.runs) <= 1 && !l.outlastsRuns()
	l.closed = l.closed || alone
	return alone
}

// closeIfUnwanted has the box take no runs, if nobody has yet asked for it.
func (l *liveBox) closeIfUnwanted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = l.closed || !l.wanted
	return !l.wanted
}

func (l *liveBox) leave(r *run) {
	defer l.forgetAnswers(r)
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, other := range l.runs {
		if other == r {
			l.runs = append(l.runs[:i], l.runs[i+1:]...)
			break
		}
	}
	l.cutShort = l.cutShort || r.result.ByLimit
	l.closed = l.closed || len(l.runs) == 0 && !l.outlastsRuns()
	l.considerEnd()
}

// considerEnd is called with mu held.
func (l *liveBox) considerEnd() {
	switch {
	case len(l.runs) > 0, !l.closed && l.hosted != nil:
	case !l.closed:
		if l.idleTimer != nil {
			l.idleTimer.Stop()
			l.trimTimer.Stop()
		}
		l.trimTimer = time.AfterFunc(trimAfter, debug.FreeOSMemory)
		l.idleSince, l.idleTimer = time.Now(), time.AfterFunc(time.Duration(l.idle), l.endIfIdle)
	case !isClosed(l.empty):
		close(l.empty)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (l *liveBox) endIfIdle() {
	l.mu.Lock()
	idle := len(l.runs) == 0 && l.providing == 0 && time.Since(l.idleSince) >= time.Duration(l.idle)
	l.closed = l.closed || idle
	l.mu.Unlock()
	if idle {
		l.end(errIdle, grace)
	}
}

// fail ends the box at once, and every run in it.
func (l *liveBox) fail(err error) { go l.end(err, 0) }

// end ends every process in the box, which has the given time to do so itself.
// The first cause is the one that the runs report.
func (l *liveBox) end(cause error, grace time.Duration) {
	l.mu.Lock()
	l.closed, l.cutShort = true, l.cutShort || grace == 0
	l.mu.Unlock()
	l.cancel(cause)
	if grace > 0 {
		_ = l.sandbox.Clear(grace)
	}
	l.sandbox.Kill()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.considerEnd()
}

// cause says why the box was ended, or is nil. A run finds out for itself that
// the guest has gone, and may know better why.
func (l *liveBox) cause() error {
	if err := context.Cause(l.life); !errors.Is(err, backend.ErrGuestGone) {
		return err
	}
	return nil
}

// soleRun returns the id of the run under way, or "" if there are none or several.
// The gateway cannot tell which process a connection comes from.
func (l *liveBox) soleRun() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if runs := l.atWork(); len(runs) == 1 {
		return runs[0].id
	}
	return ""
}

// runID returns the id of the run that the guest knows by a number, or "" if that
// run is over.
func (l *liveBox) runID(number int64) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, runs := range [...][]*run{l.runs, l.aides} {
		for _, r := range runs {
			if r.command.Number == number {
				return r.id
			}
		}
	}
	return ""
}

// wasCutShort reports whether the guest may have been killed at its work.
func (l *liveBox) wasCutShort() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cutShort
}
