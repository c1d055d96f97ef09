package native

import (
	"fmt"

	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/backend/native/clone"
	"cordon/internal/guest"
	"cordon/internal/policy"
)

// Features implements backend.Backend.
func (Backend) Features() backend.Features { return backend.Everything }

// Look implements backend.Backend. Only making the namespaces shows that they
// can be made.
func (Backend) Look(p *policy.Policy) backend.Standing {
	s := backend.Standing{Unavailable: checkLandlock(p)}
	s.Detail = fmt.Sprintf("Linux %s, Landlock ABI %d", clone.ReadProc("sys/kernel/osrelease"), guest.LandlockABI())
	if s.Unavailable != nil {
		return s
	}
	child, err := clone.Start(nil)
	if err != nil {
		s.Unavailable = diagnoseStart(err, clone.ReadProc)
		return s
	}
	dismiss(child)
	return s
}

// dismiss ends a guest that has built nothing, if there is one.
func dismiss(child *clone.Child) {
	if child != nil {
		child.Kill()
		child.Reap()
		_ = unix.Close(child.Socket)
	}
}
