package policy

// NetworkKeys is the [network] table.
type NetworkKeys struct {
	Allow      []AllowRule `toml:"allow" class:"grant" flag:"allow" doc:"Hosts, *.domains, ranges and @presets that a box may reach." unset:"no network" see:"network.md#rules"`
	Deny       []DenyRule  `toml:"deny" class:"restrict" flag:"deny" doc:"Hosts that a box may not reach, whatever allows them."`
	Unlisted   Unlisted    `toml:"unlisted" class:"scale" default:"deny" flag:"unlisted" doc:"What becomes of a host that no rule names: deny or ask." see:"approvals.md"`
	Resolve    []PinRule   `toml:"resolve" class:"grant" with:"network.allow" flag:"resolve" doc:"Names pinned to addresses, as HOST=IP."`
	UpstreamCA []Path      `toml:"upstream_ca" class:"grant" flag:"upstream-ca" doc:"More root certificates to trust, as files."`
	Publish    []Publish   `toml:"publish" class:"grant" flag:"publish" doc:"Ports of the box to serve on the host, as [ADDR:]HOSTPORT:PORT, or PORT for both."`
	HostPort   []Port      `toml:"host_port" class:"grant" flag:"host-port" doc:"Ports of the host's loopback that a box may reach. With the sockets, 100 at most."`
	HostSocket []Path      `toml:"host_socket" class:"grant" flag:"host-socket" doc:"Unix sockets of the host's that a box may reach."`
	SSHAgent   *bool       `toml:"ssh_agent" class:"grant" flag:"ssh-agent" doc:"Let your ssh-agent sign logins to allowed hosts."`
}

// SecretKeys is the [secrets] table.
type SecretKeys struct {
	Bind   []Binding    `toml:"bind" class:"grant" flag:"secret" doc:"Secrets that go to one host only, as NAME@HOST[:PORT]. The box gets a placeholder."`
	Expose []Exposure   `toml:"expose" class:"grant" with:"secrets.bind" flag:"expose" doc:"Secrets whose real value the box gets, as NAME or NAME=PATH."`
	Redact []SecretName `toml:"redact" class:"restrict" doc:"More secrets to take out of the log and of what cordon agent sends to a model, by name. The box gets nothing of them." see:"agent-tools.md#secrets"`
}

// FileKeys is the [files] table.
type FileKeys struct {
	Read  []Path   `toml:"read" class:"grant" flag:"read" doc:"Paths of the host to show, read-only."`
	Write []Path   `toml:"write" class:"grant" with:"files.read" flag:"write" doc:"Paths of the host that a box may write to, with no review."`
	Hide  []Path   `toml:"hide" class:"restrict" flag:"hide" doc:"Paths or patterns to show as empty."`
	Hold  []string `toml:"hold" class:"restrict" doc:"More paths that apply holds back, in gitignore syntax." see:"changes.md#held-paths"`
	Send  []string `toml:"send" class:"operator" flag:"send" doc:"Git-ignored paths that go to a worker or a pod and come back, in gitignore syntax." see:"carrying.md"`
}
