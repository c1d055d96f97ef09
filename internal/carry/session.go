package carry

import (
	"errors"
	"slices"
	"sync/atomic"

	"cordon/internal/backend/tunnel/mux"
	"cordon/internal/fsx"
)

// walls is what the far end of the transfer channel needs of the guest.
type walls interface {
	flat() bool
	overlays() bool
	// live reports whether a guest has been given the trees.
	live() bool
	mounted(layer int) (*fsx.Dir, error)
	describe(*berth, message) (message, error)
	attestation() []byte
}

// session is the far end of the transfer channel.
type session struct {
	store *Store
	talk  *talk
	walls walls
	berth atomic.Pointer[berth]

	offer   *offer // since the last look
	given   map[want]bool
	dropped bool
}

// serve answers until the link ends or the near side breaks the protocol.
func (s *session) serve() error {
	defer s.withdraw()
	for {
		m, err := s.talk.receive(0)
		if err == nil && m.Verb == verbWant {
			err = s.talk.give(s.offer, m.Wants, s.given)
		} else if err == nil {
			s.withdraw()
			m, err = s.answer(m)
			m.Trouble = troubleOf(err)
			err = s.talk.send(m)
		}
		if errors.Is(err, mux.ErrEnded) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s *session) withdraw() {
	if s.offer != nil {
		s.offer.close()
	}
	s.offer, s.given = nil, map[want]bool{}
}

// close lets go of the box, in which nothing runs any more.
func (s *session) close() (err error) {
	if b := s.berth.Load(); b != nil {
		if b.throwaway {
			err = b.remove()
		}
		b.unlock()
	}
	return err
}

func (s *session) answer(m message) (answer message, err error) {
	b := s.berth.Load()
	switch {
	case m.Verb == verbAttest:
		return message{Data: s.walls.attestation()}, nil
	case m.Verb == verbOpen && m.Open != nil && b == nil:
		if b, err = s.store.open(*m.Open); err != nil {
			return answer, err
		}
		if s.berth.Store(b); s.walls.flat() {
			answer.Dir = b.dir
		}
		answer.Birth = b.Birth
		return answer, nil
	case b == nil || s.dropped:
	case m.Verb == verbPush && m.Push != nil:
		r := &receiver{berth: b, talk: s.talk, push: m.Push, overlays: s.walls.overlays() && !m.Push.Copy && !fsx.OnOverlay(b.dir)}
		if s.walls.live() {
			r.mounted = s.walls.mounted
		}
		return answer, r.receive(s.walls.live())
	case m.Verb == verbDescribe && m.View != nil && !b.Torn:
		return s.walls.describe(b, m)
	case m.Verb == verbLook:
		return s.look(b, m.Roots)
	case m.Verb == verbFetched:
		b.Unfetched = false
		return answer, b.save()
	case m.Verb == verbDrop && !s.walls.live():
		s.dropped = true
		if err := b.remove(); err != nil || !m.Purge {
			return answer, err
		}
		return answer, s.store.purge()
	}
	return answer, errOutOfTurn
}

func (s *session) look(b *berth, sent []hash) (answer message, err error) {
	if b.Torn || !slices.EqualFunc(b.Layers, sent, func(l layerState, h hash) bool { return l.Sent == h }) {
		return answer, ErrLost
	}
	known := readHashes(b.dir + "/hashes")
	defer known.save()
	s.offer, answer.Roots, err = b.look(known, false, func(path string, why error) {
		if len(answer.Skipped) < maxSkipped {
			answer.Skipped = append(answer.Skipped, skip{path[:min(len(path), 1024)], why.Error()})
		}
	})
	return answer, err
}
