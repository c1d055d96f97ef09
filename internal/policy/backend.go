package policy

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"cordon/internal/fault"
)

// BackendName says what builds the walls.
type BackendName string

// The backends.
const (
	Native    BackendName = "native"    // namespaces, Landlock and seccomp
	Container BackendName = "container" // Podman or Docker
	VM        BackendName = "vm"        // QEMU, with the native backend inside
	Landlock  BackendName = "landlock"  // Landlock and seccomp, with no namespaces
	Seatbelt  BackendName = "seatbelt"  // the sandbox of macOS
	Host      BackendName = "host"      // no walls

	Remote     BackendName = "remote"     // a worker's native or vm backend
	Kubernetes BackendName = "kubernetes" // a pod, with the landlock backend's guest
)

// Backends lists them all.
func Backends() []BackendName {
	return []BackendName{Native, Container, VM, Landlock, Seatbelt, Remote, Kubernetes, Host}
}

// Far reports whether the backend's guest runs on another machine, to which the
// project is sent.
func (n BackendName) Far() bool { return n == Remote || n == Kubernetes }

// DefaultLimits are the memory and processors of the backend's boxes where no
// layer limits them. Zero is no limit.
func (n BackendName) DefaultLimits() Limits {
	switch n {
	case Container:
		return Limits{Memory: 8 << 30, CPUs: 4}
	case Kubernetes:
		return Limits{Memory: 4 << 30, CPUs: 2}
	}
	return Limits{}
}

// DefaultBackend is the one that needs nothing installed on this system.
func DefaultBackend() BackendName {
	if runtime.GOOS == "darwin" {
		return Seatbelt
	}
	return Native
}

func (p *Policy) defaultBackend() {
	for i := range p.entries {
		if e := &p.entries[i]; e.key.Name == "run.backend" {
			e.value = reflect.ValueOf(DefaultBackend())
		}
	}
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *BackendName) UnmarshalText(b []byte) error {
	name := BackendName(strings.ToLower(string(b)))
	if !slices.Contains(Backends(), name) {
		return fmt.Errorf("%q is not a backend that this cordon has: use %s", b, oneOf(Backends()))
	}
	*n = name
	return nil
}

func oneOf(names []BackendName) string {
	words := Spell(names)
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " or " + words[last]
	}
	return strings.Join(words, "")
}

// Strength orders backends by what a box shares with the host. Keepers are told
// the numbers, so they stay as they are.
type Strength int

// The strengths.
const (
	NoWalls Strength = iota
	SharedNamespaces
	OwnNamespaces
	OwnKernel
)

func (s Strength) String() string {
	return [...]string{"no walls", "walls", "namespaces of its own", "a kernel of its own"}[min(max(s, NoWalls), OwnKernel)]
}

// Strength is that of the backend's boxes.
func (n BackendName) Strength() Strength {
	switch n {
	case VM:
		return OwnKernel
	case Native, Container, Remote, Kubernetes: // more than that is only the far side's word
		return OwnNamespaces
	case Landlock, Seatbelt:
		return SharedNamespaces
	}
	return NoWalls
}

// Risk is how little the operator trusts what a box will run.
type Risk string

// The risks.
const (
	LowRisk    Risk = "low"
	MediumRisk Risk = "medium"
	HighRisk   Risk = "high"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Risk) UnmarshalText(b []byte) error {
	risk := Risk(strings.ToLower(string(b)))
	if !slices.Contains([]Risk{LowRisk, MediumRisk, HighRisk}, risk) {
		return fmt.Errorf("%q is not a risk: use low, medium or high", b)
	}
	*r = risk
	return nil
}

// Needs is the least strength that meets the risk.
func (r Risk) Needs() Strength {
	switch r {
	case HighRisk:
		return OwnKernel
	case MediumRisk:
		return OwnNamespaces
	}
	return NoWalls
}

func (r Risk) strictness() int { return int(r.Needs()) }

// sourceOf says where the value that a single key has was given.
func (p *Policy) sourceOf(key string) string {
	for _, e := range slices.Backward(p.entries) {
		if e.key.Name == key && e.state == InForce {
			return e.source
		}
	}
	return BuiltIn
}

// CheckRisk refuses a backend that is weaker than the risk needs. It never
// chooses another.
func (p *Policy) CheckRisk() error {
	risk := p.Config.Run.Risk
	if p.Strength() >= risk.Needs() {
		return nil
	}
	enough := slices.DeleteFunc(Backends(), func(n BackendName) bool { return n.Strength() < risk.Needs() })
	return fault.Usage("a run at risk %s (%s) needs %s, and the %s backend cannot give it that", risk, p.sourceOf("run.risk"), risk.Needs(), p.Backend).
		Hint("use --backend %s", oneOf(enough))
}

// Least is the strength below which a live box will not do for a run: what the
// risk needs, and that of a backend which some layer names.
func (p *Policy) Least() Strength {
	least := p.Config.Run.Risk.Needs()
	if p.sourceOf("run.backend") != BuiltIn {
		least = max(least, p.Backend.Strength())
	}
	return least
}

// refuseWeaker keeps a project from lowering the walls that the operator's own
// layers give. A flag outranks the project, so then there is nothing to refuse.
func refuseWeaker(e entry, own []entry, yours *RunKeys) error {
	flagged := slices.ContainsFunc(own, func(o entry) bool { return o.key == e.key && o.byFlag })
	switch value := e.value.Interface().(type) {
	case BackendName:
		if value == Host {
			return fault.Usage("%s: a project cannot choose the host backend, trusted or not", e.source).Hint("take that out; to run with no walls, give --backend host yourself")
		}
		if value.Far() {
			return fault.Usage("%s: a project cannot choose the %s backend, which sends it to another machine, trusted or not", e.source, value).
				Hint("take that out; to run there, give --backend %s yourself", value)
		}
		if !flagged && value.Strength() < yours.Backend.Strength() {
			return fault.Usage("%s: a project cannot choose the %s backend, which is weaker than your %s, trusted or not", e.source, value, yours.Backend).
				Hint("take that out, or choose for yourself with --backend")
		}
	case Risk:
		if !flagged && value.Needs() < yours.Risk.Needs() {
			return fault.Usage("%s: a project cannot lower the risk from your %s to %s, trusted or not", e.source, yours.Risk, value).
				Hint("take that out, or choose for yourself with --risk")
		}
	}
	return nil
}
