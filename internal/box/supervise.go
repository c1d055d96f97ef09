package box

import (
	"os"
	"syscall"
	"time"

	"cordon/internal/console"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/sys/unix"
	"cordon/internal/wire"
)

// grace is the time between TERM and KILL.
const grace = 3 * time.Second

// process is a command that has been found, as the process that has the user's
// streams sees it. That is the keeper itself or one that has joined.
type process interface {
	OpenTerminal() (*os.File, error)
	spawn(onTerminal [3]bool, foreground bool, pipes []*os.File) (Ending, error)
	Signal(syscall.Signal, wire.Audience)
	wait(stopped func(syscall.Signal)) (Ending, error)
	// freeze stops whatever this process watches over.
	freeze() (thaw func())
}

// supervision joins a command to the user's streams and signals.
type supervision struct {
	process
	// signals are this process's, to be passed on. It may be nil.
	signals <-chan os.Signal
	limit   policy.Duration
	// unwanted, if set, is closed when the output is no longer worth waiting for.
	unwanted <-chan struct{}

	console *console.Console
	// unfinished are the streams that the command has left to other processes.
	unfinished []*os.File

	// wantsTerminal says that the command has asked for the terminal, and
	// retry fires while the supervisor is waiting to be able to give it.
	wantsTerminal bool
	retry         <-chan time.Time
	askedToStop   bool
	askedToEnd    bool
	timeout       <-chan time.Time
}

// run starts the command, and returns when its output has been passed on.
func (s *supervision) run(streams console.Streams) (Ending, error) {
	con, err := console.Open(streams, s.OpenTerminal)
	if err != nil {
		return refusal(err)
	}
	s.console, s.wantsTerminal = con, con.Interactive() && con.Take()
	defer func() { s.unfinished = con.Unfinished }()
	if end, err := s.spawn(con.OnTerminal, s.wantsTerminal, con.Pipes); err != nil {
		_ = con.Close(false, nil)
		return end, err
	}
	con.Started()
	if s.limit != 0 {
		s.timeout = time.After(time.Duration(s.limit))
	}
	end, err := s.watch()
	giveUp, drained := s.patience(end.ByLimit || err != nil)
	outputErr := con.Close(end.Reason != "", giveUp)
	drained()
	if end.Code == 128+int(syscall.SIGINT) {
		con.ShareInterrupt()
	}
	if outputErr != nil && err == nil {
		return refusal(fault.New("cannot write the command's output: %w", outputErr).Hint("the command ran, and its status was %d", end.Code))
	}
	return end, err
}

// watch returns when the command has ended.
func (s *supervision) watch() (end Ending, err error) {
	stops, ended := make(chan syscall.Signal), make(chan struct{})
	go func() {
		defer close(ended)
		end, err = s.wait(func(sig syscall.Signal) { stops <- sig })
	}()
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
		case <-ended:
			return end, err
		}
	}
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
			case <-s.unwanted:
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
	thaw := s.freeze()
	s.askedToStop = false
	console.Suspend(unix.SIGTSTP)
	s.giveTerminal()
	thaw()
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
