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

var errOutOfTurn = errors.New("the guest answered out of turn")

// Session is the supervisor's side of the conversation with one guest. It
// trusts no answer to be of the kind that it asked for.
type Session struct {
	Guest
	// Outside may be set until a command is spawned. Nil refuses everything.
	Outside Outside

	knocks, dials atomic.Int64
	dialing       sync.Map // a Dial's id to the channel that awaits its answer

	doors map[string]*door // by address: see wire.Ready.Doorless

	programs programs

	numbers atomic.Int64
	runs    sync.Map // the number of each open Run to it
	gone    chan struct{}
	cause   error // set before gone is closed

	ending sync.Mutex
	closed bool
}

// received is a message with its files.
type received struct {
	wire.Message
	files  []*os.File
	sha256 string // see Arrived
}

// shape says whether a message and its files are the expected answer.
type shape func(m wire.Message, files int) bool

func (s *Session) send(m wire.Message, files ...*os.File) error {
	err := s.Conn().Send(m, files...)
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.EBADF) {
		return ErrGuestGone
	}
	return err
}

// check returns the guest's *wire.Failed, or an error for the wrong answer.
func (a received) check(fits shape) (err error) {
	switch {
	case a.Failed != nil:
		err = a.Failed
	case !fits(a.Message, len(a.files)):
		err = errOutOfTurn
	default:
		return nil
	}
	wire.CloseAll(a.files)
	return err
}

// listen hands each message to the run that it is for, until the stream ends.
func (s *Session) listen() {
	defer close(s.gone)
	for s.cause == nil {
		var a received
		if a, s.cause = s.receive(); s.cause != nil {
			return
		}
		found, _ := s.runs.Load(a.Run)
		if r, ok := found.(*Run); ok {
			s.cause = r.take(a)
		} else {
			wire.CloseAll(a.files)
		}
	}
}

// Gone is closed when a box that was set up can no longer be spoken to.
func (s *Session) Gone() <-chan struct{} { return s.gone }

// Kill is that of the Guest, for any goroutine at any time.
func (s *Session) Kill() {
	s.ending.Lock()
	defer s.ending.Unlock()
	if !s.closed {
		s.Guest.Kill()
	}
}

// Close is that of the Guest.
func (s *Session) Close() error {
	s.ending.Lock()
	defer s.ending.Unlock()
	s.closed = true
	return s.Guest.Close()
}

// receive returns the next message that is not about the network or a program.
func (s *Session) receive() (received, error) {
	for {
		m, files, err := s.Conn().Receive()
		if errors.Is(err, io.EOF) {
			err = ErrGuestGone
		}
		if err != nil {
			return received{}, err
		}
		handled, err := s.network(m, files)
		if !handled && len(files) == 0 {
			handled, err = s.exec(m)
		}
		if !handled || err != nil {
			a := received{Message: m, files: files}
			if m.Found != nil {
				a.sha256 = s.arrived().SHA256
			}
			return a, err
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
	// Watched says that the guest reports the programs that start.
	Watched bool
	// Notice, if any, is for the user.
	Notice string
}

// SetUp builds the box.
func (s *Session) SetUp(setup wire.Setup) (b Built, err error) {
	setup.Version = wire.Version
	if sharer, ok := s.Guest.(Sharer); ok {
		if b.Notice, err = sharer.Share(&setup); err != nil {
			return b, err
		}
	}
	own := s.Prepare(&setup)
	if err := s.send(wire.Message{Setup: &setup}, own...); err != nil {
		return b, err
	}
	sockets := 0 // as a guest with no network of its own has
	if s.relay() == nil {
		if sockets = len(setup.Listen); setup.Resolver != "" {
			sockets++
		}
	}
	m, err := s.receive()
	if err == nil {
		err = m.check(func(m wire.Message, files int) bool {
			return m.Ready != nil && (files == sockets || files == 0 && m.Ready.Doorless)
		})
	}
	if failed, ok := errors.AsType[*wire.Failed](err); ok {
		return b, s.Explain(failed)
	}
	if err != nil {
		return b, err
	}
	defer wire.CloseAll(m.files)
	if b.Layers, err = s.Measure(m.Ready); err != nil {
		return b, err
	}
	if m.Ready.Doorless {
		b.Sockets = s.openDoors(&setup)
	} else if twins := s.arrived().Sockets; twins != nil {
		b.Sockets = *twins
	} else if b.Sockets, err = adopt(m.files, setup.Resolver != ""); err != nil {
		return b, fmt.Errorf("taking over the box's sockets: %w", err)
	}
	b.Watched, b.AnyClient, s.gone = m.Ready.Knocks, m.Ready.Knocks && !m.Ready.Doorless, make(chan struct{})
	go s.listen()
	return b, nil
}
