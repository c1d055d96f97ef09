package native

import (
	"cordon/internal/backend"
	"cordon/internal/freeze"
)

func (g *process) Pause() (resume func(), processes int, err error) {
	if g.reaped {
		return nil, 0, backend.ErrGuestGone // its pid may be another's by now
	}
	return freeze.Namespace(g.child.PID)
}

// PID is the guest's, on the host.
func (g *process) PID() int { return g.child.PID }
