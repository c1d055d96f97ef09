package box

import (
	"os"

	"cordon/internal/view"
)

// Inside reports whether this process is in a box. It goes by a directory that
// only root could make on a host, and by no variable.
func Inside() bool {
	_, err := os.Stat(view.BinDir)
	return err == nil
}
