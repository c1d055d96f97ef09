package farterm

import (
	"errors"

	"cordon/internal/sys/unix"
)

// SetModes fails, since a terminal on Windows has no such modes.
func (*Terminal) SetModes(*unix.Termios) error { return errors.ErrUnsupported }
