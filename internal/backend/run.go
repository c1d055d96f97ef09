package backend

import (
	"os"
	"syscall"
	"time"

	"cordon/internal/link"
	"cordon/internal/sys/unix"
	"cordon/internal/wire"
)

// Run is one command's part of a Session. One goroutine at a time may ask it
// something, and any may signal.
type Run struct {
	// Number is what the guest knows it by.
	Number int64
	// FoundSHA256 is set by Find if a Relay has the hash in place of the file.
	FoundSHA256 string

	session *Session
	answer  chan received
	stops   chan syscall.Signal
	exited  chan wire.Exited
}

// NewRun returns a run with no command yet.
func (s *Session) NewRun() *Run {
	r := &Run{
		Number: s.numbers.Add(1), session: s,
		answer: make(chan received, 1), stops: make(chan syscall.Signal, 8), exited: make(chan wire.Exited, 1),
	}
	s.runs.Store(r.Number, r)
	return r
}

// Release drops whatever more the guest says of the run.
func (r *Run) Release() { r.session.runs.Delete(r.Number) }

// take never waits, so that no run holds up another.
func (r *Run) take(a received) error {
	switch bare := len(a.files) == 0; {
	case a.Stopped != nil && bare:
		offer(r.stops, syscall.Signal(a.Stopped.Signal))
	case a.Exited != nil && bare:
		offer(r.exited, *a.Exited)
	case !offer(r.answer, a):
		wire.CloseAll(a.files)
		return errOutOfTurn
	}
	return nil
}

func offer[T any](c chan<- T, value T) bool {
	select {
	case c <- value:
		return true
	default:
		return false
	}
}

// ask sends a request and returns the answer, or the guest's *wire.Failed.
func (r *Run) ask(request wire.Message, files []*os.File, fits shape) (a received, err error) {
	request.Run = r.Number
	if err := r.session.send(request, files...); err != nil {
		return a, r.session.Ended(err)
	}
	select {
	case a = <-r.answer:
	case <-r.session.gone:
		if len(r.answer) == 0 {
			return a, r.session.Ended(r.session.cause)
		}
		a = <-r.answer
	}
	return a, a.check(fits)
}

// Find looks up a command. The file is nil if the box cannot read it.
func (r *Run) Find(find wire.Find) (wire.Program, *os.File, error) {
	if sharer, ok := r.session.Guest.(Sharer); ok {
		if err := sharer.Freshen(); err != nil {
			return wire.Program{}, nil, r.session.Ended(err)
		}
	}
	a, err := r.ask(wire.Message{Find: &find}, nil, func(m wire.Message, files int) bool { return m.Found != nil && files <= 1 })
	if err != nil {
		return wire.Program{}, nil, err
	}
	r.FoundSHA256 = a.sha256
	return wire.Program(*a.Found), append(a.files, nil)[0], nil
}

// OpenTerminal returns the master side of a new terminal.
func (r *Run) OpenTerminal() (*os.File, error) {
	a, err := r.ask(wire.Message{OpenTerminal: &wire.OpenTerminal{}}, nil, func(m wire.Message, files int) bool { return m.Terminal != nil && files == 1 })
	if err != nil {
		return nil, err
	}
	return a.files[0], nil
}

// Spawn starts the command.
func (r *Run) Spawn(spawn wire.Spawn, pipes []*os.File) error {
	_, err := r.ask(wire.Message{Spawn: &spawn}, pipes, func(m wire.Message, files int) bool { return m.Started != nil && files == 0 })
	return err
}

// Signal sends a signal. If the guest has gone, Wait says so.
func (r *Run) Signal(sig syscall.Signal, to wire.Audience) {
	_ = r.session.send(wire.Message{Run: r.Number, Signal: &wire.Signal{Number: int(sig), To: to}})
}

// Wait returns when the command has ended. It calls stopped each time that a
// signal suspends it.
func (r *Run) Wait(stopped func(syscall.Signal)) (wire.Exited, error) {
	for {
		select {
		case sig := <-r.stops:
			stopped(sig)
		case exited := <-r.exited:
			return exited, nil
		case <-r.session.gone:
			if len(r.exited) == 0 {
				return wire.Exited{}, r.session.Ended(r.session.cause)
			}
		}
	}
}

// End kills every process that came from the command, and waits for them.
func (r *Run) End() error { return r.session.clear(wire.Clear{Run: r.Number}) }

// Clear returns when every process in the box but the guest has ended. They are
// killed at once or, with a grace, asked to end and killed after that time.
func (s *Session) Clear(grace time.Duration) error {
	if grace > 0 {
		for _, sig := range []syscall.Signal{syscall.SIGTERM, unix.SIGCONT} {
			_ = s.send(wire.Message{Signal: &wire.Signal{Number: int(sig), To: wire.Everyone}})
		}
	}
	return s.clear(wire.Clear{GraceMS: grace.Milliseconds()})
}

// clearing is how long the guest may take to kill. After that it is killed itself.
const clearing = 30 * time.Second

func (s *Session) clear(c wire.Clear) error {
	defer time.AfterFunc(time.Duration(c.GraceMS)*time.Millisecond+clearing+link.LeaseOf(s.Guest), s.Kill).Stop()
	asker := s.NewRun()
	defer asker.Release()
	_, err := asker.ask(wire.Message{Clear: &c}, nil, func(m wire.Message, files int) bool { return m.Cleared != nil && files == 0 })
	if err != nil {
		s.Kill() // there is no word that they have ended
	}
	return err
}
