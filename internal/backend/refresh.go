package backend

import (
	"os"

	"cordon/internal/wire"
)

// Refresh has the box forget what it has cached of some overlays. It returns a
// handle on the top of the first, beneath which all is the box's.
func (s *Session) Refresh(r wire.Refresh) (*os.File, error) {
	if sharer, ok := s.Guest.(Sharer); ok {
		return sharer.Refresh(r)
	}
	a, err := s.askAside(wire.Message{Refresh: &r}, func(m wire.Message, files int) bool { return m.Refreshed != nil && files == 1 })
	if err != nil {
		return nil, err
	}
	return a.files[0], nil
}

// Pause is that of the Guest, for any goroutine at any time.
func (s *Session) Pause() (resume func(), processes int, err error) {
	s.ending.Lock()
	defer s.ending.Unlock()
	if s.closed {
		return nil, 0, ErrGuestGone
	}
	return s.Guest.Pause()
}
