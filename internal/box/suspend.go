package box

import (
	"cordon/internal/sys/unix"
	"cordon/internal/wire"
)

// freeze stops a whole box for as long as its keeper is suspended. Other runs
// must not notice: their shells would take their jobs for stopped, and the thaw
// would wake a job that its own user has suspended.
func (g gated) freeze() (thaw func()) {
	l := g.box
	if len(l.state().Runs) < 2 {
		return g.command.freeze()
	}
	resume, ok := l.pause()
	if !ok {
		return g.command.freeze()
	}
	return func() {
		resume()
		g.Signal(unix.SIGCONT, wire.Job)
	}
}

func (l *liveBox) pause() (resume func(), ok bool) {
	t := l.tender
	if t == nil {
		resume, _, err := l.sandbox.Pause()
		return resume, err == nil
	}
	if !t.lock() {
		return nil, false
	}
	if t.Pause() != nil {
		t.unlock()
		return nil, false
	}
	return t.unlock, true
}
