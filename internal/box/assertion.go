package box

import "cordon/internal/journal"

// logAssertion records what a worker has signed about the sandbox, before any run in it.
func (l *liveBox) logAssertion() error {
	if guest, ok := l.sandbox.Guest.(interface{ Assertion() journal.Assertion }); ok {
		return l.recordFor("", guest.Assertion())
	}
	return nil
}
