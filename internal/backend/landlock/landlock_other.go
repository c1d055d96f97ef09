//go:build !linux

// Package landlock builds a box with no namespaces, on Linux alone.
package landlock

import (
	"cordon/internal/backend"
	"cordon/internal/fault"
	"cordon/internal/policy"
)

// Backend implements backend.Backend.
type Backend struct{}

func absent() backend.Absent {
	return backend.Absent{Why: fault.New("the landlock backend needs Linux: it is built from Landlock and seccomp").
		Hint("on macOS use --backend seatbelt; on Windows run cordon in WSL2")}
}

// Features implements backend.Backend.
func (Backend) Features() backend.Features { return absent().Features() }

// Look implements backend.Backend.
func (Backend) Look(p *policy.Policy) backend.Standing { return absent().Look(p) }

// Start implements backend.Backend.
func (Backend) Start(p *policy.Policy) (backend.Guest, error) { return absent().Start(p) }
