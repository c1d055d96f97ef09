package policy

import "cordon/internal/harness"

// Layer is one source of settings: a configuration file, or the flags. A zero
// value says nothing. Lists add up across layers; otherwise the later wins.
//
// A field of a table is a key, and its tags are all that there is to declare:
// see [Key]. The merged value is in [Policy.Config].
type Layer struct {
	Run        RunKeys        `toml:"run" see:"running.md"`
	Network    NetworkKeys    `toml:"network" see:"network.md"`
	Files      FileKeys       `toml:"files"`
	Limits     Limits         `toml:"limits"`
	Secrets    SecretKeys     `toml:"secrets" see:"secrets.md"`
	Seal       SealKeys       `toml:"seal" see:"seals.md"`
	Approvals  ApprovalKeys   `toml:"approvals" see:"approvals.md"`
	Warm       WarmKeys       `toml:"warm" see:"warm-boxes.md"`
	Hook       HookKeys       `toml:"hook" see:"hooks.md"`
	GC         GCKeys         `toml:"gc"`
	Host       HostKeys       `toml:"host" see:"host-backend.md"`
	Container  ContainerKeys  `toml:"container" see:"container-backend.md"`
	VM         VMKeys         `toml:"vm" see:"vm-backend.md"`
	Remote     RemoteKeys     `toml:"remote" see:"remote.md"`
	Kubernetes KubernetesKeys `toml:"kubernetes" see:"kubernetes.md"`
	Seatbelt   SeatbeltKeys   `toml:"seatbelt" see:"macos.md"`
	Telemetry  TelemetryKeys  `toml:"telemetry" see:"telemetry.md"`
	Check      CheckKeys      `toml:"check" see:"checks.md"`
	Apply      ApplyKeys      `toml:"apply"`
	Work       WorkKeys       `toml:"work" see:"work.md"`
	Agent      AgentKeys      `toml:"agent" see:"agent.md"`
	Audit      AuditKeys      `toml:"audit" see:"audit.md"`

	Rules   []Rule                     `toml:"rule" class:"rules" doc:"Rules over network use, secret use, commands, apply and the agent's tools. Their order does not matter." see:"policy.md#rules"`
	Harness map[string]harness.Profile `toml:"harness" class:"choice" digest:"-" doc:"Additions to an agent's profile, or a new profile, by name." see:"agents.md"`

	// These stay out of the digest where each use of them is a run in the log.
	Setup    []Step              `toml:"setup" class:"grant" digest:"-" doc:"Commands that run in a box before its first run, and again when their inputs change." see:"environment.md"`
	Prep     []Prep              `toml:"prep" class:"grant" digest:"-" doc:"Commands that run on the host, uncontained, each time that a box comes up." see:"environment.md"`
	Tasks    map[string]*Task    `toml:"tasks" class:"named" digest:"-" doc:"Commands for cordon task, by name." see:"environment.md"`
	Checks   map[string]*Check   `toml:"checks" class:"named" digest:"-" doc:"What cordon check runs, by name." see:"checks.md"`
	Services map[string]*Service `toml:"services" class:"choice" digest:"-" doc:"Commands that start with a warm box and last as long, by name." see:"environment.md"`
	MCP      map[string]*Plugin  `toml:"mcp" class:"choice" digest:"-" doc:"MCP servers whose tools cordon agent gets, by name. Each runs in a box of its own." see:"agent-tools.md#mcp-servers"`
	Volumes  map[string]*Volume  `toml:"volumes" class:"choice" doc:"Directories that outlive a box and that the project's boxes share, by name." see:"environment.md"`

	// Dir is the working directory, from which the paths in flags start. It is
	// empty for a file, whose paths start from the project.
	Dir string `toml:"-"`
	// Name is the file's path.
	Name string `toml:"-"`
	Role Role   `toml:"-"`

	lines map[string][]int // by key: where its value is, or each of a list's
}

// Role is whose word a layer is.
type Role int

// The roles.
const (
	Own       Role = iota // the operator's file, or the flags
	Profile               // what an agent's profile adds
	Machine               // caps all others
	Untrusted             // the project's file, which can only tighten
	Trusted               // the project's file, with content that the operator has accepted
)

// HarnessLayer is what a harness's profile adds to a run.
func HarnessLayer(s *harness.Setup) Layer {
	return Layer{
		Name: "the agent's profile", Role: Profile,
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
