// Package host runs a command with no walls. Its guest is an ordinary process of
// the user's, which adopts the command's orphans, reports the programs that they
// start, and ends them with the run.
package host

import (
	"os"
	"strconv"
	"strings"

	"cordon/internal/backend"
	"cordon/internal/backend/native/clone"
	"cordon/internal/backend/reaper"
	"cordon/internal/fault"
	"cordon/internal/guest"
	"cordon/internal/policy"
	"cordon/internal/wire"
)

// Backend implements backend.Backend.
type Backend struct{}

// Features implements backend.Backend.
func (Backend) Features() backend.Features {
	return backend.WriteThrough | backend.HostSystem | backend.ExecRules
}

// Look implements backend.Backend.
func (Backend) Look(p *policy.Policy) backend.Standing {
	return backend.Standing{Unavailable: p.CheckHost(), Detail: "no walls", Lost: []string{"all containment: a run has your files, keys and network"}}
}

// Start implements backend.Backend.
func (b Backend) Start(p *policy.Policy) (backend.Guest, error) {
	if err := p.CheckHost(); err != nil {
		return nil, err
	}
	started, err := reaper.Start(guest.BareName, nil)
	if err != nil {
		return nil, err
	}
	return &process{started}, nil
}

type process struct{ *reaper.Guest }

func (g *process) Prepare(*wire.Setup) []*os.File { return nil }
func (g *process) Explain(f *wire.Failed) error   { return f }
func (g *process) MemoryKills() int               { return 0 }

// Measure reads back the one thing that is in force. It keeps a set-user-ID
// program from putting itself out of the time-out's reach.
func (g *process) Measure(*wire.Ready) (backend.Layers, error) {
	if !strings.Contains(clone.ReadProc(strconv.Itoa(g.Child.PID)+"/status"), "\nNoNewPrivs:\t1\n") {
		return nil, fault.New("the kernel does not show no_new_privs in force for the run")
	}
	return backend.Layers{"no_new_privs": backend.Enforced}, nil
}

func (g *process) Pause() (func(), int, error) {
	return nil, 0, fault.New("a run on the host backend cannot be paused")
}
