package backend

import (
	"os"

	"cordon/internal/wire"
)

// Sharer is a Guest on another kernel. Its view is built on the host and served
// to it, so whatever concerns mounts is the backend's to do.
type Sharer interface {
	// Share builds the view of a Setup, and puts in its place the mounts that
	// show that view to the guest. It comes before every other call but Close,
	// and Kill, which also breaks it off.
	Share(*wire.Setup) (notice string, err error)
	// Refresh is that of a Session.
	Refresh(wire.Refresh) (*os.File, error)
	// Restore makes the missing mounts, and returns their targets.
	Restore([]wire.Mount) (made []string, err error)
	// Freshen lets the next command see what the host has written to the
	// directories that are shown as they are.
	Freshen() error
	// Ended is that of a Session.
	Ended(cause error) error
}

// Ended returns cause. If the box's machine has stopped unasked, or the link to it
// has failed, it adds what is known of that.
func (s *Session) Ended(cause error) error {
	if g, ok := s.Guest.(interface{ Ended(error) error }); ok && cause != nil {
		return g.Ended(cause)
	}
	return cause
}
