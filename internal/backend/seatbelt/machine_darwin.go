package seatbelt

import (
	"os"

	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/census"
	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/sys"
)

// sandboxExec is never looked for on PATH. System Integrity Protection guards it.
const sandboxExec = "/usr/bin/sandbox-exec"

func unavailable() error {
	if err := unix.Access(sandboxExec, unix.X_OK); err != nil {
		return fault.New("cannot run %s: %w", sandboxExec, err).Hint("it is a part of macOS; without it, use --backend container")
	}
	if os.Geteuid() == 0 {
		return fault.New("the seatbelt backend does not run as root, whose files in the system's folders it could not keep from a box").
			Hint("run cordon without sudo")
	}
	if nested, _ := sys.Sandboxed(os.Getpid()); nested {
		return fault.New("cordon is itself in a Seatbelt sandbox, and macOS allows none inside another").Hint("run cordon outside that sandbox")
	}
	return nil
}

func systemBuild() string {
	build, _ := unix.Sysctl("kern.osversion") // no proof is made or accepted for ""
	return build
}

func (b Backend) start(p *policy.Policy) (backend.Guest, error) {
	return b.startOn(machine{sandboxExec: []string{sandboxExec}, spell: sys.Spelled, marked: marked}, p)
}

// marked needs both answers: a process with no sandbox may look up any name, and one
// in another box neither.
func marked(pid int, mark string) census.Kind {
	own, _ := sys.MayLookUp(pid, mark)
	other, known := sys.MayLookUp(pid, mark+".not")
	switch {
	case sys.StartOf(pid) == "":
		return census.Ended
	case own && known && !other:
		return census.Member
	}
	return census.Stranger
}
