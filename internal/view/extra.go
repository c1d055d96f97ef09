package view

import (
	"maps"
	"os"
	"slices"
	"strconv"

	"cordon/internal/fault"
	"cordon/internal/wire"
)

// Extra is what the supervisor makes for one run: placeholders, certificates,
// exposed secrets and sockets of its own.
type Extra struct {
	Files map[string][]byte // read-only, by absolute path
	Env   map[string]string // these win over --env
	// Sockets is how many the supervisor will serve; see SocketAt. The first
	// ones stand for the policy's host sockets.
	Sockets  int
	DevShell *DevShell // nil without one
	// Proxy is the gateway's URL, if it is not at ProxyAddress.
	Proxy string
}

const socketDir = wire.OwnDir + "/sockets"

// KnownHostsAt is where ssh in a box looks for the keys of allowed hosts.
const KnownHostsAt = wire.OwnDir + "/known_hosts"

// SocketAt returns the path in the box of one of the supervisor's sockets.
func SocketAt(i int) string { return socketDir + "/" + strconv.Itoa(i) }

func (b *builder) extra() error {
	for _, path := range slices.Sorted(maps.Keys(b.Extra.Files)) {
		if info, err := os.Stat(path); b.visible(path) && (err != nil || !info.Mode().IsRegular()) || kernelPath(path) {
			return fault.Usage("cannot put a file at %s: the box sees the host's directory there, in which cordon makes nothing", path).
				Hint("name a file that exists, or one under ~ or /run")
		}
		b.text("made for this run", path, b.Extra.Files[path])
	}
	if b.Extra.Sockets > 0 {
		b.scratch("the supervisor's sockets", socketDir)
	}
	for i, path := range b.Policy.HostSockets {
		t, ok := b.follow(path)
		if info, err := os.Stat(path); !ok || err != nil || info.Mode().Type() != os.ModeSocket {
			return fault.Usage("--host-socket %s: there is no socket there", path).Hint("start the program that listens there first, or mend the path")
		}
		switch {
		case Within(t.real, b.Host.State):
			return fault.Usage("--host-socket %s: no box may reach cordon's own sockets", path)
		case b.visible(t.real) || b.boxWrites(t):
			return fault.Usage("--host-socket %s: it lies in a directory that the box sees", path).Hint("have its server listen elsewhere, or use --host-port")
		}
		b.add("--host-socket", wire.Mount{Kind: wire.Link, Target: t.real, Source: SocketAt(i)}, "")
		b.retrace("--host-socket", t)
	}
	return nil
}
