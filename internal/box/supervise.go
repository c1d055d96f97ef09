package box

import (
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cordon/internal/console"
	"cordon/internal/wire"
)

// grace is the time between TERM and KILL.
const grace = 3 * time.Second

// supervision is the state of a command that is running.
type supervision struct {
	*command
	console *console.Console

	// wantsTerminal says that the command has asked for the terminal, and
	// retry fires while the supervisor is waiting to be able to give it.
	wantsTerminal bool
	retry         <-chan time.Time
	askedToStop   bool
	askedToEnd    bool
	timeout       <-chan time.Time
}

type waited struct {
	exited wire.Exited
	err    error
}

// watch returns when every process in the box has ended.
func (s *supervision) watch() (Ending, error) {
	stops, ended := make(chan syscall.Signal), make(chan waited, 1)
	go func() {
		exited, err := s.Wait(func(sig syscall.Signal) { stops <- sig })
		ended <- waited{exited, err}
	}()
	var kill <-chan time.Time
	limit, start := time.Duration(s.limits.Timeout), time.Now()
	if limit != 0 {
		s.timeout = time.After(limit)
	}
	var failure error
	for {
		select {
		case sig := <-s.signals:
			if sig, ok := sig.(syscall.Signal); ok {
				s.forward(sig)
			}
		case sig := <-stops:
			s.stopped(sig)
		case <-s.retry:
			s.giveTerminal()
		case <-s.timeout:
			s.Signal(unix.SIGTERM, wire.Everyone)
			s.Signal(unix.SIGCONT, wire.Everyone)
			kill = time.After(grace)
		case <-kill:
			s.Kill()
		case failure = <-s.failures:
			s.failures = nil
			s.Kill()
		case w := <-ended:
			if w.err != nil {
				s.Kill() // there is no word that the rest has ended
			}
			switch {
			case failure != nil:
				return refusal(failure)
			case limit != 0 && time.Since(start) >= limit:
				return Ending{Code: StatusTimeout, Reason: fmt.Sprintf("timed out after %s", limit), ByLimit: true}, nil
			}
			return s.ending(w)
		}
	}
}

func (s *supervision) ending(w waited) (Ending, error) {
	end := Ending{Code: w.exited.Code & 0xff}
	if sig := syscall.Signal(w.exited.Signal & 0x7f); sig != 0 {
		end = Ending{Code: 128 + int(sig), Reason: "ended by " + unix.SignalName(sig)}
	}
	if w.err != nil {
		end = Ending{Code: 128 + int(unix.SIGKILL)}
	}
	if end.Code != 0 && s.OutOfMemory() {
		return Ending{Code: end.Code, Reason: fmt.Sprintf("ran out of memory at --memory %s", s.limits.Memory), ByLimit: true}, nil
	}
	if w.err != nil {
		return refusal(w.err)
	}
	return end, nil
}

// patience bounds the wait for a reader of the last output. A slow one, such as
// a pager, gets all the time that it needs unless the run is to end.
func (s *supervision) patience(mustEnd bool) (giveUp <-chan struct{}, done func()) {
	over, finished := make(chan struct{}), make(chan struct{})
	go func() {
		for mustEnd = mustEnd || s.askedToEnd; !mustEnd; {
			select {
			case sig := <-s.signals:
				mustEnd = isTerminating(sig)
			case <-s.timeout:
				mustEnd = true
			case <-finished:
				return
			}
		}
		time.AfterFunc(grace, func() { close(over) })
	}()
	return over, func() { close(finished) }
}

// forward passes on a signal that was sent to the supervisor.
func (s *supervision) forward(sig syscall.Signal) {
	s.askedToEnd = s.askedToEnd || isTerminating(sig)
	switch sig {
	case unix.SIGPIPE: // the relay that met it deals with it
	case unix.SIGWINCH:
		s.console.Resize()
	case unix.SIGCONT:
		s.console.Resize()
		s.giveTerminal()
	case unix.SIGTSTP:
		s.askedToStop = true
		s.Signal(sig, wire.Job)
	case unix.SIGINT, unix.SIGQUIT, unix.SIGHUP:
		s.Signal(sig, wire.Job) // as a terminal sends them
	default:
		s.Signal(sig, wire.Command)
	}
}

// stopped makes the supervisor follow its command, so that the user's shell
// sees one job.
func (s *supervision) stopped(sig syscall.Signal) {
	if s.console.HasTerminal() && (sig == unix.SIGTTIN || sig == unix.SIGTTOU) {
		if s.wantsTerminal = true; !s.console.Take() {
			console.Suspend(sig)
		}
		s.giveTerminal()
		return
	}
	taken := s.console.Release()
	if !taken && !s.askedToStop {
		return
	}
	// Nothing should run on while nobody watches over it.
	s.Signal(unix.SIGSTOP, wire.Everyone)
	s.askedToStop = false
	console.Suspend(unix.SIGTSTP)
	s.giveTerminal()
	s.Signal(unix.SIGCONT, wire.Everyone)
}

// giveTerminal hands the terminal to a command that wants it. A shell sends no
// signal when it brings a running job to the foreground, hence the retries.
func (s *supervision) giveTerminal() {
	switch s.retry = nil; {
	case !s.wantsTerminal:
	case s.console.Take():
		s.Signal(unix.SIGCONT, wire.Foreground)
	default:
		s.retry = time.After(100 * time.Millisecond)
	}
}
