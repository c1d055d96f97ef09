package box

import (
	"context"
	"errors"
	"fmt"

	"cordon/internal/fault"
	"cordon/internal/keeper"
	"cordon/internal/text"
)

var errYielded = errors.New("another command needed the box, which was idle")

// displacing is what a session does in place of joining. As a join does, it fails
// with keeper.ErrAbsent if the box may be free to be kept.
func displacing(ctx context.Context) func(*Box) error {
	// A warm box gives way only at the second call. By then all that could refuse
	// the session without the lock has let it pass.
	prepared := false
	return func(b *Box) error {
		defer func() { prepared = true }()
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if prepared && b.endIdleKeeper() {
			return keeper.ErrAbsent
		}
		state, err := b.askState(keeper.Message{Describe: &struct{}{}})
		if err != nil {
			return err
		}
		doing := fmt.Sprintf("it is live, and process %d keeps it", state.PID)
		if len(state.Runs) > 0 {
			doing = "it is running " + text.Shell(state.Runs[0].Argv...)
		} else if state.Warm && !prepared {
			return keeper.ErrAbsent
		}
		return fault.New("box %s %w: %s", b.Name, ErrBusy, doing).
			Hint("wait for that, end it with `cordon down%s`, which keeps its changes, or use another box with --box NAME", b.Name.Flag())
	}
}

// endIdleKeeper takes the box down if it is warm and has no run, and reports whether it has.
func (b *Box) endIdleKeeper() bool {
	c, err := keeper.Dial(b.Path)
	if err != nil {
		return false
	}
	defer c.Close()
	if !c.Yield() {
		return false
	}
	b.Notify(fmt.Sprintf("took down the idle warm box %s, with its background processes; its changes stay, and `cordon up%s` brings it back afterwards", b.Name, b.Name.Flag()))
	return true
}

// Yield implements keeper.Handler.
func (l *liveBox) Yield(agreed func()) {
	l.mu.Lock()
	idle := l.warm && !l.closed && len(l.runs) == 0 && l.providing == 0
	l.closed = l.closed || idle
	l.mu.Unlock()
	if idle {
		agreed()
		l.end(errYielded, grace)
		<-l.over
	}
}
