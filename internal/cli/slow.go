package cli

import "time"

// whileSlow does work, and tells a terminal what that is if it takes a while.
func (a *app) whileSlow(doing string, work func() error) error {
	if isTerminal(a.stderr) {
		defer time.AfterFunc(2*time.Second, func() { a.note(doing + "...") }).Stop()
	}
	return work()
}
