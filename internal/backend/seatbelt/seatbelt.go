// Package seatbelt builds a box with the sandbox of macOS.
//
// sandbox-exec puts the guest under a profile that denies by default, and all that
// the guest starts inherits it. Nothing here has been run on macOS,
// so no box starts until the red-team probes have held on the machine itself. What
// is particular to macOS is in a machine; tests on Linux put in another.
package seatbelt

import (
	"os"
	"runtime"

	"cordon/internal/backend"
	"cordon/internal/policy"
)

// Backend implements backend.Backend. It starts a guest only after In.
type Backend struct{ state, project string }

// In implements backend.Placed.
func (Backend) In(state, project string) backend.Backend { return Backend{state, project} }

// Features implements backend.Backend.
func (Backend) Features() backend.Features {
	if runtime.GOOS != "darwin" {
		return backend.Absent{}.Features()
	}
	return features
}

const features = backend.Walls | backend.Allowlist | backend.Secrets | backend.Hiding | backend.Viewing |
	backend.HeldChanges | backend.ReadOnly | backend.Warmth | backend.Environments | backend.HostSystem

// Gaps are the boundaries that it does not claim.
func (Backend) Gaps() []backend.Gap { return []backend.Gap{backend.SystemCalls, backend.ExecFilter} }

// Look implements backend.Backend.
func (Backend) Look(*policy.Policy) backend.Standing {
	s := backend.Standing{Unavailable: unavailable(), Lost: []string{
		"no system-call filter, so no exec rules, no question before a push, and no record of the programs that start",
		"no bind mounts: the box works in a copy, at another path",
		"no limits on memory, processors or processes",
		"the loopback is the host's, so a box's servers need seatbelt.ports, and nothing is forwarded",
		"only programs that honour HTTPS_PROXY reach allowed hosts",
	}}
	if s.Unavailable == nil {
		s.Detail = "sandbox-exec on macOS build " + systemBuild()
	}
	return s
}

// Start implements backend.Backend.
func (b Backend) Start(p *policy.Policy) (backend.Guest, error) {
	if err := unavailable(); err != nil {
		return nil, err
	}
	if err := passGate(b.state, b.project, redteam, os.Stderr); err != nil {
		return nil, err
	}
	return b.start(p)
}
