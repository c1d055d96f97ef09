package policy

import "cordon/internal/harness"

// Layer is one source of settings: a configuration file, or the flags. A zero
// value says nothing. Lists add up across layers; otherwise the later wins.
type Layer struct {
	Run     RunKeys     `toml:"run"`
	Network NetworkKeys `toml:"network"`
	Files   FileKeys    `toml:"files"`
	Limits  Limits      `toml:"limits"`
	Secrets SecretKeys  `toml:"secrets"`
	GC      GCKeys      `toml:"gc"`

	Harness map[string]harness.Profile `toml:"harness"`

	// Dir is the working directory, from which the paths in flags start. It is
	// empty for a file, whose paths start from the project.
	Dir string `toml:"-"`
}

// RunKeys is the [run] table.
type RunKeys struct {
	Box             BoxName     `toml:"box"`
	Backend         BackendName `toml:"backend"`
	Workspace       Workspace   `toml:"workspace"`
	Env             []Variable  `toml:"env"`
	Harness         string      `toml:"harness"`
	Yolo            *bool       `toml:"yolo"`
	Copy            *bool       `toml:"copy"`
	Rm              *bool       `toml:"rm"`
	Plan            *bool       `toml:"plan"`
	Quiet           *bool       `toml:"quiet"`
	WithoutLandlock *bool       `toml:"without_landlock"`
}

// NetworkKeys is the [network] table.
type NetworkKeys struct {
	Allow      []AllowRule `toml:"allow"`
	Deny       []DenyRule  `toml:"deny"`
	Resolve    []PinRule   `toml:"resolve"`
	UpstreamCA []Path      `toml:"upstream_ca"`
	Publish    []Publish   `toml:"publish"`
	HostPort   []Port      `toml:"host_port"`
	HostSocket []Path      `toml:"host_socket"`
	SSHAgent   *bool       `toml:"ssh_agent"`
}

// SecretKeys is the [secrets] table.
type SecretKeys struct {
	Bind   []Binding  `toml:"bind"`
	Expose []Exposure `toml:"expose"`
}

// FileKeys is the [files] table.
type FileKeys struct {
	Read  []Path   `toml:"read"`
	Write []Path   `toml:"write"`
	Hide  []Path   `toml:"hide"`
	Hold  []string `toml:"hold"`
}

// Limits is the [limits] table. Zero means that none was asked for.
type Limits struct {
	Timeout     Duration `toml:"timeout"`
	Memory      Size     `toml:"memory"`
	CPUs        CPUs     `toml:"cpus"`
	Pids        Pids     `toml:"pids"`
	Tmp         Size     `toml:"tmp"`
	MinFreeDisk Size     `toml:"min_free_disk"`
}

// GCKeys is the [gc] table.
type GCKeys struct {
	Keep Duration `toml:"keep"`
}

// HarnessLayer is what a harness's profile adds to a run.
func HarnessLayer(s *harness.Setup) Layer {
	return Layer{
		Run:     RunKeys{Env: as[Variable](s.Env)},
		Network: NetworkKeys{Allow: as[AllowRule](s.Allow), Resolve: as[PinRule](s.Resolve)},
		Files:   FileKeys{Read: as[Path](s.Read)},
	}
}

func as[T ~string](list []string) []T {
	out := make([]T, len(list))
	for i, s := range list {
		out[i] = T(s)
	}
	return out
}
