// Package policy turns layers of configuration into the one value that a run
// obeys.
package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/harness"
	"cordon/internal/hostrule"
)

// DefaultPids applies where it can be enforced, unless Limits.Pids is set.
const DefaultPids = 4096

// NoHarness is the argument of --harness that switches profiles off.
const NoHarness = "none"

// maxForwarded bounds the host's ports and sockets in one box.
const maxForwarded = 100

// Policy is everything that configuration and flags decide. Its paths are
// absolute.
type Policy struct {
	// Config has the merged value of every key. The fields below are the same
	// values in the form that a run uses.
	Config Layer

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
	Unlisted    Decision // for a host that no rule names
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

	// MachineFile and ProjectFile are the paths of those layers, if they exist.
	MachineFile, ProjectFile string

	project, home string
	layers        []Layer
	entries       []entry
	rules         table
	ceiling       *hostrule.List // nil without one
	ceilingBy     string
	unlistedBy    string
	hiddenByFlag  []string
	merged        *Policy // as Merge left it
}

// Merge lays each layer over the defaults and the layers before it. A layer of
// the project's or the machine's has its place by its Role.
func Merge(project, home string, layers ...Layer) (*Policy, error) {
	p := &Policy{project: project, home: home, layers: layers}
	if err := p.gather(); err != nil {
		return nil, err
	}
	p.writeThroughOnHost()
	p.Config = assemble(p.entries)
	p.fill()
	if len(p.HostPorts)+len(p.HostSockets) > maxForwarded {
		return nil, fault.Usage("a box can have at most %d of the host's ports and sockets", maxForwarded)
	}
	if err := p.buildRules(); err != nil {
		return nil, err
	}
	p.merged = new(*p)
	return p, harness.Check(p.Harnesses)
}

// gather finds what becomes of each thing that the layers say.
func (p *Policy) gather() (err error) {
	keys := Declared()
	var project, machine []entry
	p.entries = defaults(keys)
	p.defaultBackend()
	for i := range p.layers {
		l := &p.layers[i]
		switch entries := p.flatten(keys, l); l.Role {
		case Machine:
			p.MachineFile, machine = l.Name, entries
		case Trusted, Untrusted:
			p.ProjectFile, project = l.Name, entries
		default:
			p.entries = append(p.entries, entries...)
		}
	}
	if len(project) > 0 {
		p.entries, err = p.withProject(p.entries, project, machine)
	}
	if err == nil && len(machine) > 0 {
		p.entries, err = p.capWith(keys, p.entries, machine)
	}
	return err
}

// Over returns the policy with one more layer beneath all the others. A field
// that the caller has replaced stays so.
func (p *Policy) Over(base Layer) (*Policy, error) {
	over, err := Merge(p.project, p.home, append([]Layer{base}, p.layers...)...)
	if err == nil {
		over.keepEdits(p)
	}
	return over, err
}

// fill sets the fields that repeat Config.
func (p *Policy) fill() {
	c := &p.Config
	p.Box, p.Backend, p.Workspace, p.Env = c.Run.Box, c.Run.Backend, c.Run.Workspace, c.Run.Env
	p.Copy, p.Throwaway, p.Plan, p.Quiet = On(c.Run.Copy), On(c.Run.Rm), On(c.Run.Plan), On(c.Run.Quiet)
	p.WithoutLandlock, p.Limits, p.Keep = On(c.Run.WithoutLandlock), c.Limits, time.Duration(c.GC.Keep)
	p.Harness, p.Harnesses, p.Yolo = c.Run.Harness, c.Harness, On(c.Run.Yolo)
	p.Read, p.Write, p.Hide, p.Hold = Spell(c.Files.Read), Spell(c.Files.Write), Spell(c.Files.Hide), c.Files.Hold
	p.Unlisted, p.UpstreamCAs, p.Published = Decision(c.Network.Unlisted), Spell(c.Network.UpstreamCA), c.Network.Publish
	p.HostPorts, p.HostSockets, p.SSHAgent = sorted(c.Network.HostPort), sorted(Spell(c.Network.HostSocket)), On(c.Network.SSHAgent)
	p.Secrets, p.Exposed = c.Secrets.Bind, c.Secrets.Expose
	for _, e := range p.entries {
		switch {
		case e.state != InForce:
		case e.key.Name == "run.yolo" && e.byFlag:
			p.YoloByFlag = p.Yolo
		case e.key.Name == "network.unlisted":
			p.unlistedBy = e.source
		case e.key.Name == "files.hide" && e.byFlag:
			p.hiddenByFlag = append(p.hiddenByFlag, e.spell())
		}
	}
}

// On reports whether a switch is set, and on.
func On(value *bool) bool { return value != nil && *value }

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
