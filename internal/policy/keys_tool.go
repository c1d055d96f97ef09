package policy

import "cordon/internal/secret"

// Plugin is an [mcp.NAME] table: an MCP server whose tools cordon's agent gets.
type Plugin struct {
	Run     []string     `toml:"run" doc:"The program and its arguments. It runs in the box, and speaks MCP on stdin and stdout."`
	Dir     Subdir       `toml:"dir" doc:"Its working directory, from the top of the project."`
	Env     []Assignment `toml:"env" doc:"Variables to set, as NAME=VALUE."`
	Timeout Duration     `toml:"timeout" doc:"How long one call may take; 2m if unset. Its start gets at least 1m."`
}

// SecretName names a stored secret, or else a variable of the host's.
type SecretName string

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *SecretName) UnmarshalText(b []byte) error {
	*n = SecretName(b)
	return secret.CheckName(string(b))
}
