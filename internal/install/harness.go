package install

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/text"
)

// harness is where one agent CLI keeps its hooks, and how it reads them.
type harness struct {
	name string
	// The user's directory is usual in the home, or below in what variable names.
	usual, variable, below string
	projectDir             string
	file                   string // in either directory
	format                 format
	silencers              func(*inspection)
	register               string // the command line before an MCP server's own
}

// format is a kind of file that holds the hook.
type format interface {
	find(data []byte) ([]entry, error)
	// add puts the hook in, or brings it up to date. Unless it was there, it
	// notes in made what else it had to add.
	add(data []byte, h Hook, made *scaffold) ([]byte, error)
	remove(data []byte, made scaffold) ([]byte, error)
}

// patience is the hook's time-out in seconds. A harness runs the command when a
// hook times out, so the hook's own, which ends in a refusal, must come first.
const patience = 24 * 60 * 60

func harnesses() []harness {
	return []harness{{
		name: "claude", usual: ".claude", variable: "CLAUDE_CONFIG_DIR", projectDir: ".claude", file: "settings.json",
		format:    settings{harness: "claude", event: "PreToolUse", tools: "Bash|Monitor|PowerShell", timeout: patience},
		silencers: (*inspection).claude, register: "claude mcp add --scope user cordon --",
	}, {
		name: "codex", usual: ".codex", variable: "CODEX_HOME", projectDir: ".codex", file: "hooks.json",
		format:    codexHooks(),
		silencers: (*inspection).codex, register: "codex mcp add cordon --",
	}, {
		name: "gemini", usual: ".gemini", variable: "GEMINI_CLI_HOME", below: ".gemini", projectDir: ".gemini", file: "settings.json",
		format:    settings{harness: "gemini", event: "BeforeTool", tools: "run_shell_command", timeout: patience * 1000, name: "cordon"},
		silencers: (*inspection).gemini, register: "gemini mcp add --scope user cordon",
	}, {
		name: "opencode", usual: ".config/opencode", variable: "XDG_CONFIG_HOME", below: "opencode", projectDir: ".opencode", file: "plugins/cordon.js",
		format:    plugin{},
		silencers: (*inspection).opencode,
	}, {
		name: "copilot", usual: ".copilot", variable: "COPILOT_HOME", projectDir: ".github", file: "hooks/cordon.json",
		format:    settings{harness: "copilot", event: "PreToolUse", tools: "Bash", timeout: patience, versioned: true},
		silencers: (*inspection).copilot, register: "copilot mcp add cordon --",
	}}
}

// Harnesses lists the names that Install takes.
func Harnesses() (names []string) {
	for _, h := range harnesses() {
		names = append(names, h.name)
	}
	return names
}

func lookup(name string) (harness, error) {
	i := slices.Index(Harnesses(), strings.ToLower(name))
	if i < 0 {
		return harness{}, fault.Usage("cordon has no hook for %q", name).
			Hint("name one of %s; for any other harness, see `cordon shim`", strings.Join(Harnesses(), ", "))
	}
	return harnesses()[i], nil
}

// userDir is spelled as the harness spells it, since Codex ties its trust in a
// hook to that spelling.
func (s Site) userDir(h harness) (string, error) {
	dir := s.Getenv(h.variable)
	switch {
	case dir == "":
		return filepath.Join(s.Home, h.usual), nil
	case !filepath.IsAbs(dir):
		return "", fault.Usage("%s is %q, which names another place in each directory", h.variable, dir).Hint("set it to an absolute path")
	}
	return Follow(filepath.Join(dir, h.below))
}

// path returns the file that holds the hook.
func (s Site) path(h harness, scope Scope) (string, error) {
	if scope == User {
		dir, err := s.userDir(h)
		return filepath.Join(dir, h.file), err
	}
	root := s.Project
	if h.name == "codex" {
		root = cmp.Or(s.MainCheckout, root)
	}
	return filepath.Join(root, h.projectDir, h.file), nil
}

// serverStep says how to give the harness the tool that the mode "tool" points to.
func (h harness) serverStep(program string) string {
	if h.register == "" {
		return `add "mcp": {"cordon": {"type": "local", "command": ` + string(encode([]string{program, "mcp"}, "", "")) + `}} to opencode.json`
	}
	return "run `" + h.register + " " + text.Shell(program, "mcp") + "`"
}
