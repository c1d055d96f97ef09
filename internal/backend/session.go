package backend

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"cordon/internal/wire"
)

// ErrGuestGone says that the guest ended before it answered.
var ErrGuestGone = errors.New("the box ended unexpectedly")

// Session is the supervisor's side of the conversation with one guest. It
// trusts no answer to be of the kind that it asked for.
type Session struct {
	Guest
	// Outside may be set until the command is spawned. Nil refuses everything.
	Outside Outside

	knocks, dials atomic.Int64
	dialing       sync.Map // a Dial's id to the channel that awaits its answer
}

// ask sends a request and returns the answer, or the guest's *wire.Failed.
func (s *Session) ask(request wire.Message, files []*os.File, fits func(wire.Message, int) bool) (wire.Message, []*os.File, error) {
	if err := s.Conn().Send(request, files...); errors.Is(err, syscall.EPIPE) {
		return wire.Message{}, nil, ErrGuestGone
	} else if err != nil {
		return wire.Message{}, nil, err
	}
	return s.expect(fits)
}

func (s *Session) expect(fits func(m wire.Message, files int) bool) (wire.Message, []*os.File, error) {
	m, files, err := s.receive()
	switch {
	case errors.Is(err, io.EOF):
		err = ErrGuestGone
	case err != nil:
	case m.Failed != nil:
		err = m.Failed
	case !fits(m, len(files)):
		err = errors.New("the guest answered out of turn")
	default:
		return m, files, nil
	}
	wire.CloseAll(files)
	return wire.Message{}, nil, err
}

// receive returns the next message that is not about the network.
func (s *Session) receive() (wire.Message, []*os.File, error) {
	for {
		m, files, err := s.Conn().Receive()
		if err != nil {
			return m, nil, err
		}
		if handled, err := s.network(m, files); !handled || err != nil {
			return m, files, err
		}
	}
}

// Built is a finished box.
type Built struct {
	Layers  Layers
	Sockets Sockets
	// AnyClient is false where only programs that honour the proxy variables
	// can reach the gateway.
	AnyClient bool
}

// SetUp builds the box.
func (s *Session) SetUp(setup wire.Setup) (b Built, err error) {
	setup.Version = wire.Version
	own := s.Prepare(&setup)
	m, sockets, err := s.ask(wire.Message{Setup: &setup}, own, func(m wire.Message, files int) bool {
		return m.Ready != nil && files == 1+len(setup.Listen)
	})
	if failed, ok := errors.AsType[*wire.Failed](err); ok {
		return b, s.Explain(failed)
	}
	if err != nil {
		return b, err
	}
	defer wire.CloseAll(sockets)
	if b.Layers, err = s.Measure(m.Ready); err != nil {
		return b, err
	}
	if b.Sockets, err = adopt(sockets); err != nil {
		return b, fmt.Errorf("taking over the box's sockets: %w", err)
	}
	b.AnyClient = m.Ready.Knocks
	return b, nil
}

// Find looks up a command. The file is nil if the box cannot read it.
func (s *Session) Find(find wire.Find) (string, *os.File, error) {
	m, files, err := s.ask(wire.Message{Find: &find}, nil, func(m wire.Message, files int) bool {
		return m.Found != nil && files <= 1
	})
	if err != nil {
		return "", nil, err
	}
	return m.Found.Path, append(files, nil)[0], nil
}

// OpenTerminal returns the master side of the box's terminal.
func (s *Session) OpenTerminal() (*os.File, error) {
	_, files, err := s.ask(wire.Message{OpenTerminal: &wire.OpenTerminal{}}, nil, func(m wire.Message, files int) bool {
		return m.Terminal != nil && files == 1
	})
	if err != nil {
		return nil, err
	}
	return files[0], nil
}

// Spawn starts the command.
func (s *Session) Spawn(spawn wire.Spawn, pipes []*os.File) error {
	_, _, err := s.ask(wire.Message{Spawn: &spawn}, pipes, func(m wire.Message, files int) bool {
		return m.Started != nil && files == 0
	})
	return err
}

// Signal sends a signal. If the guest has gone, Wait says so.
func (s *Session) Signal(sig syscall.Signal, to wire.Audience) {
	_ = s.Conn().Send(wire.Message{Signal: &wire.Signal{Number: int(sig), To: to}})
}

// Wait returns when the command and everything else in the box has ended. It
// calls stopped each time that a signal suspends the command.
func (s *Session) Wait(stopped func(syscall.Signal)) (wire.Exited, error) {
	for {
		m, _, err := s.expect(func(m wire.Message, files int) bool {
			return (m.Stopped != nil || m.Exited != nil) && files == 0
		})
		switch {
		case err != nil:
			return wire.Exited{}, err
		case m.Exited != nil:
			return *m.Exited, nil
		}
		stopped(syscall.Signal(m.Stopped.Signal))
	}
}
