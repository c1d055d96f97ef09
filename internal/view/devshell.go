package view

import (
	"slices"
	"strings"

	"cordon/internal/fault"
)

// DevShell is a toolchain that comes before the host's.
type DevShell struct {
	// Store holds its packages. The user has chosen it; the project has chosen
	// the rest, so that brings nothing into view.
	Store string
	Path  []string
	// Env gives way to the variables that cordon sets, and to --env.
	Env map[string]string
}

// devShell shows the shell's store, and returns the box's PATH with the shell in it.
func (b *builder) devShell(path string) (string, error) {
	shell := b.Extra.DevShell
	if shell == nil {
		return path, nil
	}
	if b.showTool(shell.Store); !b.reachable(shell.Store) {
		return "", fault.New("the box cannot see the Nix store, %s, which has the project's dev shell", shell.Store).
			Hint("do not hide it, or do without the shell: cordon trust --nix --revoke")
	}
	own, rest, _ := strings.Cut(path, ":")
	return strings.Join(slices.Concat([]string{own}, shell.Path, []string{rest}), ":"), nil
}
