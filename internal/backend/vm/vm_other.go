//go:build !linux

package vm

import (
	"runtime"

	"cordon/internal/backend"
	"cordon/internal/fault"
	"cordon/internal/policy"
)

// Look implements backend.Backend.
func (Backend) Look(*policy.Policy) backend.Standing {
	return backend.Standing{Unavailable: errNotLinux()}
}

// Start implements backend.Backend.
func (Backend) Start(*policy.Policy) (backend.Guest, error) { return nil, errNotLinux() }

func errNotLinux() error {
	if runtime.GOOS == "darwin" {
		return fault.New("the vm backend is unavailable on macOS: it serves a box's files with virtiofsd from Linux namespaces, and macOS has neither").
			Hint("use --backend container, whose engine keeps a Linux machine, or run cordon inside a Linux machine")
	}
	return fault.New("the vm backend is unavailable on %s: it serves a box's files with virtiofsd from Linux namespaces", runtime.GOOS).
		Hint("run cordon in Linux; on Windows, `wsl --install` provides it")
}
