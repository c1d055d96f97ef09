//go:build !linux

package doctor

import (
	"errors"
	"os/exec"

	"cordon/internal/sys"
)

const newUserNamespace = 1

// spawn starts a process that ends at once.
func spawn(namespaces uintptr) error {
	if namespaces != 0 {
		return errors.ErrUnsupported
	}
	return exec.Command(sys.Self(), ProbeCommand, "start", "").Start()
}
