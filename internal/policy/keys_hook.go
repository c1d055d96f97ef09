package policy

import (
	"fmt"
	"path/filepath"
	"strings"
)

// HookKeys is the [hook] table. It is the operator's: both keys decide what runs
// outside a box.
type HookKeys struct {
	Mode        HookMode      `toml:"mode" class:"operator" assumed:"rewrite" flag:"mode" digest:"-" doc:"What the hook does with a harness's shell command: rewrite runs it in a box, tool denies it and points to the MCP tool, audit only records it, and off does nothing." see:"hook-commands.md#modes"`
	Passthrough []HostProgram `toml:"passthrough" class:"operator" digest:"-" doc:"Programs, by name or absolute path, that stay on the host when a line is one simple call of them." see:"hook-commands.md#passthrough"`
}

// HookMode is what the hook does with a command. The zero value is HookRewrite.
type HookMode string

// The modes.
const (
	HookRewrite HookMode = "rewrite"
	HookTool    HookMode = "tool"
	HookAudit   HookMode = "audit"
	HookOff     HookMode = "off"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *HookMode) UnmarshalText(b []byte) error {
	switch value := HookMode(strings.ToLower(string(b))); value {
	case HookRewrite, HookTool, HookAudit, HookOff:
		*m = value
		return nil
	}
	return fmt.Errorf("%q is not a mode of the hook: use rewrite, tool, audit or off", b)
}

// HostProgram is a program's name, or its absolute path.
type HostProgram string

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *HostProgram) UnmarshalText(b []byte) error {
	s := string(b)
	if s == "" || strings.ContainsAny(s, "*?\x00\n") || !filepath.IsAbs(s) && strings.ContainsAny(s, "/ \t") {
		return fmt.Errorf("%q is not a program: give a name such as gh, or an absolute path, with no argument or pattern", b)
	}
	*p = HostProgram(s)
	return nil
}
