package backend

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"cordon/internal/wire"
)

// Guard is told of the programs that start in a box.
type Guard interface {
	// Started is called, in order, for each that did not wait.
	Started(wire.Exec)
	// Judge answers one that waits. The context ends if its process does.
	Judge(context.Context, wire.Exec) wire.Verdict
}

// maxHeld bounds the exec calls that wait for an answer.
const maxHeld = 1 << 14

// programs is a session's part in recording and judging them.
type programs struct {
	guard         atomic.Pointer[Guard]
	held, watches atomic.Int64
	judging       sync.Map // an Exec's id to what cancels its judgement
	watching      sync.Map // a Watch's id to the channel that awaits its answer
}

// SetGuard comes before any command. With none, every program may start.
func (s *Session) SetGuard(g Guard) { s.programs.guard.Store(&g) }

// exec handles a message about programs, and reports whether m was one.
func (s *Session) exec(m wire.Message) (bool, error) {
	switch {
	case len(m.Execs) > 0:
		guard := s.programs.guard.Load()
		for _, e := range m.Execs {
			if e.ID != 0 {
				if err := s.judge(guard, e); err != nil {
					return true, err
				}
			} else if guard != nil {
				(*guard).Started(e)
			}
		}
	case m.Withdraw != nil:
		judged, _ := s.programs.judging.Load(m.Withdraw.ID)
		if cancel, ok := judged.(context.CancelFunc); ok {
			cancel()
		}
	case m.Watching != nil:
		waiting, _ := s.programs.watching.LoadAndDelete(m.Watching.ID)
		if inForce, ok := waiting.(chan struct{}); ok {
			close(inForce)
		}
	default:
		return false, nil
	}
	return true, nil
}

func (s *Session) judge(guard *Guard, e wire.Exec) error {
	p := &s.programs
	if p.held.Add(1) > maxHeld {
		return errors.New("the guest asks about more programs than a box can start")
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.judging.Store(e.ID, cancel)
	go func() {
		defer cancel()
		var verdict wire.Verdict
		if guard != nil {
			verdict = (*guard).Judge(ctx, e)
		}
		verdict.ID = e.ID
		_ = s.send(wire.Message{Verdict: &verdict})
		p.judging.Delete(e.ID)
		p.held.Add(-1)
	}()
	return nil
}

// Watch makes more programs wait for the Guard, and returns once they do.
func (s *Session) Watch(w wire.Watch) error {
	inForce := make(chan struct{})
	w.ID = s.programs.watches.Add(1)
	s.programs.watching.Store(w.ID, inForce)
	defer s.programs.watching.Delete(w.ID)
	if err := s.send(wire.Message{Watch: &w}); err != nil {
		return err
	}
	select {
	case <-s.gone:
		return ErrGuestGone
	case <-inForce:
		return nil
	}
}
