package box

import (
	"os"
	"os/signal"
	"sync"
	"sync/atomic"

	"cordon/internal/sys/unix"
)

// signals are those that a run has caught, if it has come to that.
type signals struct {
	catch  func() <-chan os.Signal
	caught atomic.Bool
}

func newSignals() *signals {
	s := new(signals)
	s.catch = sync.OnceValue(func() <-chan os.Signal {
		s.caught.Store(true)
		return catchSignals()
	})
	return s
}

func (s *signals) release() {
	if s.caught.Load() {
		releaseSignals(s.catch())
	}
}

// catchSignals keeps the supervisor alive through the signals that are meant
// for its command, from now until the log is sealed. One that the caller ignores,
// as nohup does, stays ignored.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 16)
	var caught []os.Signal
	for _, sig := range []os.Signal{
		unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2,
		unix.SIGTSTP, unix.SIGCONT, unix.SIGWINCH, unix.SIGPIPE,
	} {
		if !signal.Ignored(sig) {
			caught = append(caught, sig)
		}
	}
	signal.Notify(signals, caught...)
	return signals
}

func isTerminating(sig os.Signal) bool {
	return sig == unix.SIGINT || sig == unix.SIGTERM || sig == unix.SIGHUP || sig == unix.SIGQUIT
}

// releaseSignals lets the next terminating signal end the supervisor again.
// Telling the runtime so for each signal would add to every run's time.
func releaseSignals(signals <-chan os.Signal) {
	for len(signals) > 0 {
		<-signals
	}
	go func() {
		for sig := range signals {
			if number, ok := sig.(unix.Signal); ok && isTerminating(sig) {
				os.Exit(128 + int(number))
			}
		}
	}()
}
