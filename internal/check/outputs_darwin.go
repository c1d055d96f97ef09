package check

import (
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/sys"
)

// ownOutputs returns the files in the project to which this process's output is
// redirected. A pipeline is not followed, so what `| tee` writes counts as an input.
func ownOutputs(root string) (paths []string) {
	for _, fd := range []int{unix.Stdout, unix.Stderr} {
		target, _ := sys.PathOf(fd)
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if name, inside := strings.CutPrefix(target, root+"/"); inside && err == nil && flags&unix.O_ACCMODE == unix.O_WRONLY {
			paths = append(paths, name)
		}
	}
	return paths
}
