package box

import (
	"context"
	"syscall"

	"cordon/internal/backend"
	"cordon/internal/sys/unix"
	"cordon/internal/wire"
)

// interruptedBy is the error of a boot that a signal broke off.
type interruptedBy syscall.Signal

func (sig interruptedBy) Error() string { return sig.how() + " before the box was ready" }

func (sig interruptedBy) how() string { return "ended by " + unix.SignalName(syscall.Signal(sig)) }

// ending is that of any run that gives up waiting.
func (sig interruptedBy) ending() Ending {
	return Ending{Code: 128 + int(sig), Reason: sig.how() + whileWaiting}
}

// setUp builds the box. Only a machine takes long enough to be worth interrupting.
func (s *sandbox) setUp(interrupted interruption, setup wire.Setup) (err error) {
	if _, boots := s.Guest.(backend.Sharer); boots && interrupted != nil {
		ctx, built := context.WithCancel(context.Background())
		caught := make(chan syscall.Signal, 1)
		go func() {
			sig := interrupted(ctx)
			if sig != 0 {
				s.Kill()
			}
			caught <- sig
		}()
		defer func() {
			built()
			if sig := <-caught; sig != 0 {
				err = interruptedBy(sig)
			}
		}()
	}
	s.Built, err = s.SetUp(setup)
	return s.Ended(err)
}

// halt stops a machine before the host works on what it wrote. That nothing runs
// in it any more is only the word of its kernel, which may have been taken over.
func (s *sandbox) halt() {
	if s == nil {
		return
	}
	if _, machine := s.Guest.(backend.Sharer); machine {
		s.Kill()
	}
}
