package control

import (
	"os"

	"cordon/internal/sys"
)

// isTrusted refuses a process under any Seatbelt profile. One in a container is in
// a virtual machine, from which no Unix socket of the Mac's can be reached.
func isTrusted(socket int) bool {
	peer, err := sys.PeerOf(socket)
	if err != nil || peer.UID != os.Geteuid() {
		return false
	}
	sandboxed, err := sys.Sandboxed(peer.PID)
	return err == nil && !sandboxed
}
