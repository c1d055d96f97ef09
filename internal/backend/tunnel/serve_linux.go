package tunnel

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"cordon/internal/backend"
	"cordon/internal/backend/tunnel/mux"
	"cordon/internal/fault"
)

// maxOpenCalls bounds the pauses, the restores and the hashes that a near side can
// leave open, each. A supervisor has one or two.
const maxOpenCalls = 16

// steward is the far side.
type steward struct {
	link     *mux.Link
	calls    talk[reply, call]
	messages talk[envelope, envelope]
	hashes   hashes
	restores atomic.Int32
	resolves atomic.Bool // the Setup has a resolver

	terminals sync.Map // a run's number to the channel of its terminal, until it spawns

	mu      sync.Mutex // no Guest need take two calls at once
	guest   backend.Guest
	closed  bool
	resumes map[int64]func()
}

// Serve relays for g until the near side closes it or the stream ends. By the
// time it returns, g has been closed, and killed first unless it was asked to
// close. The error is nil for either of those ends.
func Serve(stream io.ReadWriteCloser, g backend.Guest) error {
	return serve(stream, g, func([]byte) (backend.Guest, error) { return g, nil })
}

// ServeWith is Serve for a guest that start makes from the hello of DialWith. If
// start fails, DialWith returns its error, with the hint.
func ServeWith(stream io.ReadWriteCloser, start func(hello []byte) (backend.Guest, error)) error {
	return serve(stream, nil, start)
}

func serve(stream io.ReadWriteCloser, g backend.Guest, start func([]byte) (backend.Guest, error)) error {
	s := &steward{link: mux.New(stream, mux.Far, greeting()), guest: g, resumes: map[int64]func(){}}
	s.calls = newTalk[reply, call](s.link.Fixed(callChannel))
	s.messages = newTalk[envelope, envelope](s.link.Fixed(messageChannel))
	err := fault.Contain(func() error { return s.converse(start) })
	if s.guest != nil {
		err = errors.Join(err, s.close(true))
	}
	patience := usualPatience()
	defer time.AfterFunc(patience.answer, func() { s.link.Fail(mux.ErrEnded) }).Stop()
	s.link.Drain()
	s.link.Fail(mux.ErrEnded)
	select {
	case <-s.link.Closed():
	case <-time.After(patience.stall):
	}
	return err
}

// converse answers calls, up to the last.
func (s *steward) converse(start func([]byte) (backend.Guest, error)) error {
	for started := false; ; started = true {
		c, err := s.calls.receive()
		switch {
		case errors.Is(s.link.Err(), mux.ErrEnded) && err != nil:
			return nil //nolint:nilerr // the near side has hung up, which is one way to end
		case err != nil:
			return err
		case started == (c.Verb == callStart):
			return errors.New("the supervisor called out of turn")
		case c.Verb == callStart:
			g, err := start(c.Hello)
			if _ = s.calls.send(reply{ID: c.ID, Trouble: troubleOf(err)}); err != nil {
				return err
			}
			s.guest = g
			s.apart(s.passIn)
			s.apart(s.passOut)
		case c.Verb == callRestore && s.restores.Load() >= maxOpenCalls, c.Verb == callPause && len(s.resumes) >= maxOpenCalls:
			_ = s.calls.send(reply{ID: c.ID, Trouble: &trouble{Text: "too many such calls are open"}})
		case c.Verb == callRestore: // the guest may never answer, and Kill must not wait
			s.restores.Add(1)
			s.apart(func() {
				defer s.restores.Add(-1)
				restored, err := (&backend.Session{Guest: s.guest}).Restore(c.Mounts)
				_ = s.calls.send(reply{ID: c.ID, Restored: restored, Trouble: troubleOf(err)})
			})
		case c.Verb == callClose:
			_ = s.calls.send(reply{ID: c.ID, Trouble: troubleOf(s.close(false))})
			return nil
		default:
			_ = s.calls.send(s.answer(c))
		}
	}
}

// apart runs do in a goroutine whose panic ends only this link, since a worker's
// process has other clients.
func (s *steward) apart(do func()) {
	go func() {
		if err := fault.Contain(func() error { do(); return nil }); err != nil {
			s.link.Fail(err)
		}
	}()
}

// with calls f unless the guest has been closed.
func (s *steward) with(f func(backend.Guest)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		f(s.guest)
	}
}

func (s *steward) answer(c call) reply {
	r := reply{ID: c.ID}
	s.with(func(g backend.Guest) {
		switch c.Verb {
		case callKill:
			g.Kill()
			r.Count = g.MemoryKills()
		case callMemoryKills:
			r.Count = g.MemoryKills()
		case callPause:
			resume, processes, err := g.Pause()
			if r.Count, r.Trouble = processes, troubleOf(err); err == nil {
				s.resumes[c.ID] = resume
			}
		case callResume:
			if resume := s.resumes[c.Pause]; resume != nil {
				delete(s.resumes, c.Pause)
				resume()
			}
		default:
			r.Trouble = &trouble{Text: "unknown call"}
		}
	})
	return r
}

func (s *steward) close(kill bool) (err error) {
	s.with(func(g backend.Guest) {
		if s.closed = true; kill || len(s.resumes) > 0 {
			g.Kill()
		}
		for _, resume := range s.resumes {
			resume()
		}
		err = g.Close()
	})
	return err
}
