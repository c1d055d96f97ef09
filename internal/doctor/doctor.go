// Package doctor tries each layer of a box for real, in a scratch project, and
// says what holds on this machine.
package doctor

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"cordon/internal/box"
	"cordon/internal/console"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/policy"
	"cordon/internal/view"
)

// State is the outcome of one check.
type State string

// The states.
const (
	Holds   State = "holds"
	Reduced State = "reduced" // runs work, and something is lost
	Failed  State = "failed"  // runs are refused, or would not be safe
)

// Finding is what one check found.
type Finding struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	Detail string `json:"detail"`
	Lost   string `json:"lost,omitempty"`
	Fix    string `json:"fix,omitempty"`
}

func failed(name string, err error) Finding {
	return Finding{Name: name, State: Failed, Detail: err.Error(), Fix: fault.HintOf(err)}
}

// lab is a scratch project with a home and a state directory of its own.
type lab struct {
	*box.Project
	dir             string
	withoutLandlock bool
	notes           []string
}

// Examine runs every check. here is the box that a run would use now.
func Examine(here *box.Box) ([]Finding, error) {
	if err := here.Policy.CheckRisk(); err != nil {
		return []Finding{failed("backend", err)}, nil
	}
	if name := here.Policy.Backend; name != policy.Native && name != policy.Host {
		return append(sample(here), gitProgram(), project(here)), nil
	}
	l, err := newLab(here.Host)
	if err != nil {
		return nil, fault.New("cannot make a scratch project in %s: %w", here.Host.State, err)
	}
	defer fsx.RemoveAll(l.dir) //nolint:errcheck // the findings matter more

	landlock := l.landlock(here.Policy.WithoutLandlock)
	walls := l.namespaces()
	var findings []Finding
	if here.Policy.Backend == policy.Host {
		findings = append(findings, uncontained(here.Policy))
	}
	findings = append(findings, walls)
	// With no box to try it in, only the kernel's lack of Landlock is known.
	if walls.State == Holds || l.withoutLandlock {
		findings = append(findings, landlock)
	}
	if walls.State == Holds {
		findings = append(findings, l.seccomp(), l.files(), l.network(), l.workspace(), l.pids(), l.memory(), l.cpus(), l.log())
	}
	return append(findings, gitProgram(), project(here)), nil
}

// newLab builds the lab beneath the real state directory, so that it tries the
// file system that real boxes will be on.
func newLab(h view.Host) (*lab, error) {
	if err := box.MakeState(h); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(h.State, "doctor-")
	if err != nil {
		return nil, err
	}
	h.State, h.Config, h.Home, h.Environ = dir+"/state", dir+"/config", dir+"/home", nil
	root := filepath.Join(h.Home, "project")
	l := &lab{Project: &box.Project{Host: h, Root: root, Dir: root}, dir: dir}
	return l, errors.Join(os.MkdirAll(root+"/dir", 0o700), os.WriteFile(root+"/dir/file", nil, 0o600), os.WriteFile(l.decoy(), nil, 0o600))
}

func (l *lab) decoy() string { return filepath.Join(l.Host.Home, "decoy") }

// run runs a probe in the lab's box.
func (l *lab) run(limits policy.Limits, probe, arg string) (box.Result, error) {
	p, err := policy.Merge(l.Root, l.Host.Home, policy.Layer{Limits: limits, Run: policy.RunKeys{WithoutLandlock: &l.withoutLandlock}})
	if err != nil {
		return box.Result{}, err
	}
	l.notes = nil
	b := l.Box(p, func(line string) { l.notes = append(l.notes, line) })
	return b.Run([]string{"cordon", ProbeCommand, probe, arg}, console.Streams{Out: io.Discard, Err: io.Discard})
}

// refuses checks that a probe which succeeds outside fails in a box.
func (l *lab) refuses(name, probe, arg, detail string) Finding {
	if err := Probe(probe, arg); err != nil {
		return failed(name, fault.New("could not be tried: the probe fails outside a box too: %w", err))
	}
	switch result, err := l.run(policy.Limits{}, probe, arg); {
	case err != nil:
		return failed(name, err)
	case result.Code == 0:
		return failed(name, fault.New("a probe got through").Hint("do not rely on cordon here, and please report this"))
	}
	return Finding{Name: name, State: Holds, Detail: detail}
}
