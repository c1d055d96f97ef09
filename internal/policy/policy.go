// Package policy turns layers of configuration into the one value that a run
// obeys.
package policy

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/harness"
	"cordon/internal/hostrule"
)

// Defaults.
const (
	// DefaultPids applies where it can be enforced, unless Limits.Pids is set.
	DefaultPids = 4096
	defaultTmp  = 4 << 30
	defaultKeep = 30 * 24 * time.Hour
)

// NoHarness is the argument of --harness that switches profiles off.
const NoHarness = "none"

// maxForwarded bounds the host's ports and sockets in one box.
const maxForwarded = 100

// Policy is everything that configuration and flags decide. Its paths are
// absolute.
type Policy struct {
	Box             BoxName
	Backend         BackendName
	Workspace       Workspace
	Copy            bool // use the copying workspace even where an overlay would do
	Throwaway       bool
	WithoutLandlock bool
	Plan, Quiet     bool
	Env             []Variable
	Limits          Limits
	Keep            time.Duration // how long gc keeps what is unused

	Read, Write []string
	Hide, Hold  []string // patterns; those of Hold are in gitignore syntax

	Network     hostrule.List
	UpstreamCAs []string
	Published   []Publish
	HostPorts   []Port
	HostSockets []string
	SSHAgent    bool
	Secrets     []Binding
	Exposed     []Exposure

	Harness   string // empty: go by the command's name
	Harnesses map[string]harness.Profile
	// YoloByFlag says that Yolo is meant for this very command. From a file it
	// is meant for whichever runs are of a harness.
	Yolo, YoloByFlag bool

	project, home string
	layers        []Layer
	hiddenByFlag  []string
}

// Merge lays each layer over the defaults and the layers before it.
func Merge(project, home string, layers ...Layer) (*Policy, error) {
	p := &Policy{
		Box: DefaultBox, Backend: Native, Workspace: Review, Limits: Limits{Tmp: defaultTmp}, Keep: defaultKeep,
		Harnesses: map[string]harness.Profile{}, project: project, home: home, layers: layers,
	}
	for _, l := range layers {
		dir := cmp.Or(l.Dir, project)
		p.mergeRun(l)
		p.mergeFiles(l, dir)
		if err := p.mergeAccess(l, dir); err != nil {
			return nil, err
		}
	}
	p.HostPorts, p.HostSockets = sorted(p.HostPorts), sorted(p.HostSockets)
	if len(p.HostPorts)+len(p.HostSockets) > maxForwarded {
		return nil, fault.Usage("a box can have at most %d of the host's ports and sockets", maxForwarded)
	}
	return p, harness.Check(p.Harnesses)
}

// Over returns the policy with one more layer beneath all the others.
func (p *Policy) Over(base Layer) (*Policy, error) {
	return Merge(p.project, p.home, append([]Layer{base}, p.layers...)...)
}

func (p *Policy) mergeRun(l Layer) {
	p.Box = cmp.Or(l.Run.Box, p.Box)
	p.Backend = cmp.Or(l.Run.Backend, p.Backend)
	p.Workspace = cmp.Or(l.Run.Workspace, p.Workspace)
	p.Copy = *cmp.Or(l.Run.Copy, &p.Copy)
	p.Throwaway = *cmp.Or(l.Run.Rm, &p.Throwaway)
	p.Plan = *cmp.Or(l.Run.Plan, &p.Plan)
	p.Quiet = *cmp.Or(l.Run.Quiet, &p.Quiet)
	p.WithoutLandlock = *cmp.Or(l.Run.WithoutLandlock, &p.WithoutLandlock)
	p.Env = append(p.Env, l.Run.Env...)
	p.Keep = cmp.Or(time.Duration(l.GC.Keep), p.Keep)
	p.Limits = Limits{
		Timeout:     cmp.Or(l.Limits.Timeout, p.Limits.Timeout),
		Memory:      cmp.Or(l.Limits.Memory, p.Limits.Memory),
		CPUs:        cmp.Or(l.Limits.CPUs, p.Limits.CPUs),
		Pids:        cmp.Or(l.Limits.Pids, p.Limits.Pids),
		Tmp:         cmp.Or(l.Limits.Tmp, p.Limits.Tmp),
		MinFreeDisk: cmp.Or(l.Limits.MinFreeDisk, p.Limits.MinFreeDisk),
	}

	p.Harness = cmp.Or(l.Run.Harness, p.Harness)
	p.Yolo = *cmp.Or(l.Run.Yolo, &p.Yolo)
	p.YoloByFlag = p.Yolo && l.Run.Yolo != nil && l.Dir != ""
	for name, profile := range l.Harness {
		p.Harnesses[name] = p.Harnesses[name].Extend(profile)
	}
}

func (p *Policy) mergeFiles(l Layer, dir string) {
	p.Read = append(p.Read, p.absolute(dir, l.Files.Read...)...)
	p.Write = append(p.Write, p.absolute(dir, l.Files.Write...)...)
	p.Hide = append(p.Hide, p.absolute(dir, l.Files.Hide...)...)
	p.Hold = append(p.Hold, l.Files.Hold...)
	if l.Dir != "" {
		p.hiddenByFlag = p.absolute(dir, l.Files.Hide...)
	}
}

func (p *Policy) mergeAccess(l Layer, dir string) error {
	p.UpstreamCAs = append(p.UpstreamCAs, p.absolute(dir, l.Network.UpstreamCA...)...)
	p.Published = append(p.Published, l.Network.Publish...)
	p.HostPorts = append(p.HostPorts, l.Network.HostPort...)
	p.HostSockets = append(p.HostSockets, p.absolute(dir, l.Network.HostSocket...)...)
	p.SSHAgent = *cmp.Or(l.Network.SSHAgent, &p.SSHAgent)
	p.Secrets = append(p.Secrets, l.Secrets.Bind...)
	for _, e := range l.Secrets.Expose {
		if e.Path != "" {
			e.Path = Path(p.absolute(dir, e.Path)[0])
		}
		p.Exposed = append(p.Exposed, e)
	}
	return errors.Join(
		addRules(l.Network.Allow, p.Network.Allow),
		addRules(l.Network.Deny, p.Network.Deny),
		addRules(l.Network.Resolve, p.Network.Pin),
	)
}

func (p *Policy) absolute(dir string, paths ...Path) []string {
	out := make([]string, len(paths))
	for i, path := range paths {
		switch name := string(path); {
		case name == "~" || strings.HasPrefix(name, "~/"):
			out[i] = filepath.Join(p.home, name[1:])
		case filepath.IsAbs(name):
			out[i] = filepath.Clean(name)
		default:
			out[i] = filepath.Join(dir, name)
		}
	}
	return out
}

// HiddenByFlag reports whether an entry of Hide was named for this very run. One
// from a file is meant for all projects, and may well match nothing in this one.
func (p *Policy) HiddenByFlag(pattern string) bool { return slices.Contains(p.hiddenByFlag, pattern) }

// Rules returns the network's rules.
func (p *Policy) Rules() *hostrule.List { return &p.Network }

// Passes returns the value that --env gives a variable, if it names it.
func (p *Policy) Passes(name string, getenv func(string) string) (string, bool) {
	for _, v := range slices.Backward(p.Env) {
		if own, value, set := strings.Cut(string(v), "="); own == name {
			if !set {
				value = getenv(name)
			}
			return value, true
		}
	}
	return "", false
}

func sorted[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
