package policy

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// KubernetesKeys is the [kubernetes] table. It is the operator's, since it says
// where a project is sent and what is trusted there.
type KubernetesKeys struct {
	Context      KubeContext  `toml:"context" class:"operator" digest:"-" doc:"The kubectl context. Unset, it is the current one when cordon starts."`
	Namespace    Namespace    `toml:"namespace" class:"operator" assumed:"cordon" digest:"-" doc:"The namespace of the Jobs."`
	Image        Image        `toml:"image" class:"operator" digest:"-" doc:"The pod's image, with cordon at /usr/local/bin/cordon, as NAME@sha256:DIGEST. --image overrides it." unset:"your own run.image"`
	RuntimeClass RuntimeClass `toml:"runtime_class" class:"operator" digest:"-" doc:"The pod's RuntimeClass." unset:"the cluster's"`
	MaxJobs      Allowance    `toml:"max_jobs" class:"operator" assumed:"8" digest:"-" doc:"How many Jobs your runs may have at once."`
	Wait         Duration     `toml:"wait" class:"operator" assumed:"5m" digest:"-" doc:"How long a run waits for its turn, and then for its pod."`
	Lease        Duration     `toml:"lease" class:"operator" assumed:"2m" digest:"-" doc:"How long a box goes on without hearing from its supervisor."`
	Keep         Duration     `toml:"keep" class:"operator" assumed:"1h" digest:"-" doc:"How long a pod then stays, if it holds work that has not been fetched."`
	Deadline     Duration     `toml:"deadline" class:"operator" assumed:"24h" digest:"-" doc:"The age at which the cluster ends a Job, whatever it is doing."`
	Disk         Size         `toml:"disk" class:"operator" assumed:"10G" digest:"-" doc:"The limit on a pod's ephemeral storage."`
}

// KubernetesKeys returns the [kubernetes] table with the built-in value of each
// unset key. Its Image is --image, or its own, or a run.image that is not a
// project's: the image's cordon builds the walls.
func (p *Policy) KubernetesKeys() KubernetesKeys {
	l := p.Config.withDefaults("kubernetes")
	for _, e := range slices.Backward(p.entries) {
		if e.key.Name == "run.image" && (e.byFlag || l.Kubernetes.Image == "" && e.role != Trusted && e.role != Untrusted) {
			l.Kubernetes.Image = Image(e.value.String())
			break
		}
	}
	return l.Kubernetes
}

// MostBoxes is how many boxes the backend lets be live at once.
func (p *Policy) MostBoxes() int {
	if p.Backend != Kubernetes {
		return math.MaxInt32
	}
	return int(p.KubernetesKeys().MaxJobs)
}

// KubeContext names a context of kubectl's.
type KubeContext string

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *KubeContext) UnmarshalText(b []byte) error {
	name := string(b)
	if name == "" || len(name) > 512 || name[0] == '-' || !utf8.Valid(b) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return fmt.Errorf("%.100q is not the name of a context: `kubectl config get-contexts` lists them", b)
	}
	*c = KubeContext(name)
	return nil
}

// Namespace names one of a cluster's.
type Namespace string

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Namespace) UnmarshalText(b []byte) error {
	if !isDNSLabel(string(b)) {
		return fmt.Errorf("%.100q is not a namespace: use up to 63 lower-case letters, digits and inner dashes", b)
	}
	*n = Namespace(b)
	return nil
}

// RuntimeClass names one of a cluster's.
type RuntimeClass string

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *RuntimeClass) UnmarshalText(b []byte) error {
	if len(b) > 253 || slices.ContainsFunc(strings.Split(string(b), "."), func(s string) bool { return !isDNSLabel(s) }) {
		return fmt.Errorf("%.100q is not the name of a RuntimeClass: `kubectl get runtimeclasses` lists them", b)
	}
	*r = RuntimeClass(b)
	return nil
}

func isDNSLabel(s string) bool {
	return len(s) <= 63 && isWord(s, lower+digits, "-") && !strings.HasSuffix(s, "-")
}
