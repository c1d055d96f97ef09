package policy

import (
	"errors"
	"slices"

	"cordon/internal/secret"
)

// Plugin is an [mcp.NAME] table: an MCP server whose tools cordon's agent gets.
type Plugin struct {
	Run          []string     `toml:"run" doc:"The program and its arguments. It speaks MCP on stdin and stdout."`
	Dir          Subdir       `toml:"dir" doc:"Its working directory, from the top of the project."`
	Env          []Assignment `toml:"env" doc:"Variables to set, as NAME=VALUE."`
	Timeout      Duration     `toml:"timeout" doc:"How long one call may take; 2m if unset."`
	StartTimeout Duration     `toml:"start_timeout" doc:"How long it may take to start; 1m if unset."`
	Allow        []AllowRule  `toml:"allow" doc:"Hosts that it may reach, beside the agent's."`
	HostPort     []Port       `toml:"host_port" doc:"Ports of the host's loopback that it may reach, beside the agent's."`
	Secrets      []Binding    `toml:"secrets" doc:"Secrets of its own, as NAME@HOST[:PORT]. It gets a placeholder."`
	Expose       []Exposure   `toml:"expose" doc:"Secrets whose real value it gets, as NAME or NAME=PATH."`
	Shared       bool         `toml:"shared" doc:"Run it in the agent's box, where it works on the agent's files and the agent's commands can reach it."`
}

func (s *Plugin) check() error {
	if s.Shared && len(s.Allow)+len(s.HostPort)+len(s.Secrets)+len(s.Expose) > 0 {
		return errors.New("a shared server has what the agent's box has, so it takes no allow, host_port, secrets or expose")
	}
	return checkArgv(s.Run)
}

// ForPlugin returns the policy of an MCP server's own box: a throwaway, read-only
// one under the same rules, with the hosts of p and of the server's table, and the
// secrets of the table alone. The machine's file caps what the table grants.
func (p *Policy) ForPlugin(name string) (*Policy, error) {
	s := p.Config.MCP[name]
	q, err := p.Over(Layer{
		Name:    "[mcp." + name + "]",
		Network: NetworkKeys{Allow: s.Allow, HostPort: s.HostPort},
		Secrets: SecretKeys{Bind: s.Secrets, Expose: s.Expose},
	})
	if err != nil {
		return nil, err
	}
	q.Throwaway, q.Workspace, q.Harness = true, ReadOnly, NoHarness
	q.SSHAgent, q.Write, q.Published, q.Config.Setup, q.Config.Prep = false, nil, nil, nil, nil
	q.Secrets = slices.DeleteFunc(slices.Clone(q.Secrets), func(b Binding) bool { return !slices.Contains(s.Secrets, b) })
	q.Exposed = slices.DeleteFunc(slices.Clone(q.Exposed), func(e Exposure) bool {
		return !slices.ContainsFunc(s.Expose, func(own Exposure) bool { return own.Name == e.Name })
	})
	return q, nil
}

// SecretName names a stored secret, or else a variable of the host's.
type SecretName string

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *SecretName) UnmarshalText(b []byte) error {
	*n = SecretName(b)
	return secret.CheckName(string(b))
}
