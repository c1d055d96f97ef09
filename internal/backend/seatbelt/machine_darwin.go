package seatbelt

import (
	"errors"
	"os"
	"path/filepath"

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
	return b.startOn(machine{sandboxExec: []string{sandboxExec}, spell: spell, marked: marked}, p)
}

// spell asks the kernel, which mends letter case and Unicode form, and takes out
// /System/Volumes/Data, the far end of the firmlinks.
func spell(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_EVTONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(fd)
		return sys.PathOf(fd)
	}
	if path == "/" || errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
		return "", err
	}
	// A socket, or a file that is closed to its user, is found in its folder's list.
	dir, err := spell(filepath.Dir(path))
	return filepath.Join(dir, listedAs(path)), err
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
