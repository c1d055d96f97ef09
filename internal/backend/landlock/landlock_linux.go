// Package landlock builds a box with no namespaces, for a container or a machine
// that forbids them. Its guest is an ordinary process, which confines the commands
// by Landlock and seccomp, makes their connections, and ends them with the run.
package landlock

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"cordon/internal/backend"
	"cordon/internal/backend/limits"
	"cordon/internal/backend/native"
	"cordon/internal/backend/reaper"
	"cordon/internal/fault"
	"cordon/internal/freeze"
	"cordon/internal/guest"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// Backend implements backend.Backend.
type Backend struct{}

// Features implements backend.Backend.
func (Backend) Features() backend.Features {
	return backend.Everything &^ (backend.Overlays | backend.Mounts | backend.WriteThrough)
}

type process struct {
	*reaper.Guest
	limits *limits.Set
}

// Start implements backend.Backend.
func (Backend) Start(p *policy.Policy) (backend.Guest, error) {
	native.Dismiss() // it would keep cordon's cgroup from being delegated
	if err := check(p); err != nil {
		return nil, err
	}
	set, err := limits.New(p.Limits, false)
	if err != nil {
		return nil, err
	}
	started, err := reaper.Start(guest.WalledName, set.Unified)
	if err != nil {
		return nil, errors.Join(err, set.Release())
	}
	return &process{started, set}, nil
}

func (g *process) Prepare(s *wire.Setup) []*os.File { return g.limits.Prepare(s) }

func (g *process) Explain(f *wire.Failed) error {
	plain := fault.New("cannot build the box: %w", f)
	if unix.Errno(f.Errno) == unix.EBUSY {
		return plain.Hint("an outer sandbox holds the one listener that a process can have, and the landlock backend needs it; run cordon outside")
	}
	return plain
}

func (g *process) MemoryKills() int { return g.limits.MemoryKills() }

// PID is the guest's, which ends after the box's other processes.
func (g *process) PID() int { return g.Child.PID }

func (g *process) Pause() (resume func(), processes int, err error) {
	if g.Reaped() {
		return nil, 0, backend.ErrGuestGone
	}
	return freeze.Listed(func() []int { return guest.Descendants(g.Child.PID) })
}

func (g *process) Close() error { return errors.Join(g.Guest.Close(), g.limits.Release()) }

// asks reports whether p sets a key.
func asks(p *policy.Policy, key string) bool {
	return slices.ContainsFunc(p.Demands(), func(d policy.Demand) bool { return d.Key == key })
}
