//go:build ablation

package clone

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// sharedNamespaces are those that the binary's name does without, as in wire.
var sharedNamespaces = func() (flags uintptr) {
	self, _ := os.Executable()
	for layer, flag := range map[string]uintptr{"pid": unix.CLONE_NEWPID, "network": unix.CLONE_NEWNET, "ipc": unix.CLONE_NEWIPC} {
		if strings.Contains(filepath.Base(self), "+no-"+layer) {
			flags |= flag
		}
	}
	// A guest takes every process and port that it sees for its own.
	if first, _ := os.Readlink("/proc/1/exe"); flags != 0 && os.Args[0] != GuestName && first != self {
		panic("without a namespace, this build runs only beneath itself as PID 1 of outer namespaces")
	}
	return flags
}()
