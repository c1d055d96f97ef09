// Package hook speaks to a harness that stays on the host, and asks before each
// of its shell commands what to do with it.
//
// A harness runs the command when its hook fails in any way but one. So
// [Exchange.Serve] turns whatever goes wrong into a refusal.
package hook

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"cordon/internal/fault"
)

// Harness is what differs between the CLIs that have hooks.
type Harness struct {
	Name  string
	event string
	// projectVariable names the directory in which the session began, where a
	// request's cwd may have moved since.
	projectVariable string
	// startsInSession says that the hook's own working directory is that one.
	// Codex's cwd is whatever the model asks for.
	startsInSession bool

	keepsDir    bool // a cd lasts until the next command
	usersShell  bool // commands are written for $SHELL, not always for bash
	needsAllow  bool // a rewrite is ignored without that decision
	dropsStderr bool // after exit 2, the reason is lost
}

const (
	preToolUse = "PreToolUse"
	beforeTool = "BeforeTool" // Gemini's, whose answers have a shape of their own
)

func harnesses() []Harness {
	return []Harness{
		{Name: "claude", event: preToolUse, projectVariable: "CLAUDE_PROJECT_DIR", keepsDir: true, usersShell: true},
		{Name: "codex", event: preToolUse, startsInSession: true, usersShell: true, needsAllow: true},
		{Name: "gemini", event: beforeTool, projectVariable: "GEMINI_PROJECT_DIR"},
		{Name: "opencode", event: preToolUse, usersShell: true},
		{Name: "copilot", event: preToolUse, projectVariable: "COPILOT_PROJECT_DIR", keepsDir: true, dropsStderr: true},
	}
}

// Names lists the harnesses.
func Names() (names []string) {
	for _, h := range harnesses() {
		names = append(names, h.Name)
	}
	return names
}

// Named returns the harness of that name.
func Named(name string) (Harness, error) {
	for _, h := range harnesses() {
		if h.Name == name {
			return h, nil
		}
	}
	return Harness{}, fault.Usage("there is no hook for %q", name).Hint("name one of %s", strings.Join(Names(), ", "))
}

// SessionDir returns the directory from which the project is found. No command
// of the session can move it.
func (h Harness) SessionDir(r *Request, getenv func(string) string) (string, error) {
	if h.startsInSession {
		return os.Getwd()
	}
	dir := r.Dir
	if fixed := getenv(h.projectVariable); fixed != "" {
		dir = fixed
	}
	if !filepath.IsAbs(dir) {
		return "", fault.Usage("the request does not give the session's directory as an absolute path, in cwd")
	}
	return dir, nil
}

// Shell names the program, on the box's PATH, that the harness's commands are
// written for.
func (h Harness) Shell(getenv func(string) string) string {
	if h.usersShell && filepath.Base(getenv("SHELL")) == "zsh" {
		return "zsh"
	}
	for _, name := range []string{"/bin/bash", "bash"} {
		if _, err := exec.LookPath(name); err == nil {
			return "bash"
		}
	}
	return "sh"
}
