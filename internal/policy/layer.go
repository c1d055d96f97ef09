package policy

// Layer is one source of settings: a configuration file, or the flags. A zero
// value says nothing. Lists add up across layers; otherwise the later wins.
type Layer struct {
	Run     RunKeys     `toml:"run"`
	Network NetworkKeys `toml:"network"`
	Files   FileKeys    `toml:"files"`
	Limits  Limits      `toml:"limits"`
	GC      GCKeys      `toml:"gc"`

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
	Copy            *bool       `toml:"copy"`
	Rm              *bool       `toml:"rm"`
	Plan            *bool       `toml:"plan"`
	Quiet           *bool       `toml:"quiet"`
	WithoutLandlock *bool       `toml:"without_landlock"`
}

// NetworkKeys is the [network] table.
type NetworkKeys struct {
	Allow   []AllowRule `toml:"allow"`
	Deny    []DenyRule  `toml:"deny"`
	Resolve []PinRule   `toml:"resolve"`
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
	Timeout     Duration `toml:"timeout" json:"timeout_ns,omitempty"`
	Memory      Size     `toml:"memory" json:"memory,omitempty"`
	CPUs        CPUs     `toml:"cpus" json:"cpus,omitempty"`
	Pids        Pids     `toml:"pids" json:"pids,omitempty"`
	Tmp         Size     `toml:"tmp" json:"tmp,omitempty"`
	MinFreeDisk Size     `toml:"min_free_disk" json:"min_free_disk,omitempty"`
}

// GCKeys is the [gc] table.
type GCKeys struct {
	Keep Duration `toml:"keep"`
}
