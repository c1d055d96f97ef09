package box

import (
	"errors"
	"time"

	"cordon/internal/keeper"
)

// joinOrKeep is the one way to a live box. It calls join, with the box as it was
// asked for, until that finds a keeper or this process has become the keeper. In
// the second case it returns the box, which is then to be opened and closed.
//
// The lock decides every race. A keeper listens for as long as it holds the lock,
// but for a moment at each end, so the loop seldom turns more than once.
func (b *Box) joinOrKeep(id string, argv []string, join func(*Box) error) (_ *liveBox, err error) {
	asked := *b // a harness adds to the policy of b
	var l *liveBox
	dismiss := func() {
		if l != nil {
			_ = l.close() // it has no log and no sandbox yet
			l = nil
		}
	}
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		if !b.Policy.Throwaway {
			tried := time.Now()
			if err := join(&asked); !errors.Is(err, keeper.ErrAbsent) {
				dismiss()
				return nil, err
			}
			start = start.Add(time.Since(tried)) // a box on its way down may take its time
		}
		if l == nil {
			if l, err = b.prepare(id, argv); err != nil {
				dismiss()
				return nil, err
			}
			l.asked = asked.Policy
		}
		if err = l.claim(); err == nil {
			return l, nil
		}
		if !errors.Is(err, ErrBusy) || time.Since(start) > patience {
			dismiss()
			return nil, err
		}
	}
}
