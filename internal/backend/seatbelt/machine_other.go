//go:build !darwin

package seatbelt

import (
	"runtime"

	"cordon/internal/backend"
	"cordon/internal/fault"
	"cordon/internal/policy"
)

func unavailable() error {
	return fault.New("the seatbelt backend needs macOS, and this is %s", runtime.GOOS).
		Hint("on Linux use --backend native; on Windows run cordon in WSL2")
}

func systemBuild() string { return runtime.GOOS }

func (Backend) start(*policy.Policy) (backend.Guest, error) { return nil, unavailable() }
