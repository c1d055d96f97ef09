// Package backend is the seam between a run and whatever builds its walls.
//
// A backend only starts a guest and hands back a stream to it. Everything
// else, from mounts to signals, is the protocol of package wire, which Session
// speaks in the same way for all of them.
package backend

import (
	"os"

	"cordon/internal/policy"
	"cordon/internal/wire"
)

// Backend starts guests.
type Backend interface {
	// Features is what it can do. A policy is checked against it before Start.
	Features() Features
	// Look says whether a guest could start under p, and starts none.
	Look(p *policy.Policy) Standing
	// Start refuses, by name, whatever in p this machine cannot enforce.
	Start(p *policy.Policy) (Guest, error)
}

// Standing is how a backend stands on this machine.
type Standing struct {
	// Unavailable has the cause and the fix, or is nil.
	Unavailable error
	// Detail says what it would use, such as an engine and its version.
	Detail string
	// Lost lists what is weaker than under the native backend.
	Lost []string
}

// Guest is a started guest, seen from outside.
type Guest interface {
	Conn() *wire.Conn
	// Prepare adds the backend's own part to a Setup, and returns the files
	// that go with it.
	Prepare(*wire.Setup) []*os.File
	// Explain names the cause and the fix of a failed Setup, where it can.
	Explain(*wire.Failed) error
	// Measure reads back the layers that are in force once the guest is
	// ready. It fails if one that should be is not.
	Measure(*wire.Ready) (Layers, error)
	// Kill ends every process in the box, with no help from the guest, and
	// returns when they have ended.
	Kill()
	// Pause holds every process in the box still, unseen by them, and counts
	// them. They also resume if the caller dies.
	Pause() (resume func(), processes int, err error)
	// MemoryKills counts the processes that the memory limit has killed.
	MemoryKills() int
	// Close ends the box and the stream, and frees what the backend holds.
	Close() error
}

// Layers maps the name of each layer of containment to its state.
type Layers map[string]string

// The states of a layer.
const (
	Enforced    = "enforced"
	Reported    = "reported"    // enforced, says a steward that the supervisor cannot check
	Unavailable = "unavailable" // a default that this machine cannot provide
	Waived      = "waived"      // switched off by the operator
)
