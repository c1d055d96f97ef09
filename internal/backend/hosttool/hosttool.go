// Package hosttool runs a program of the user's that a backend drives, such as podman
// or kubectl. It runs outside any box, so no repository may supply it or its helpers.
package hosttool

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/sys"
	"cordon/internal/view"
)

// Tool is one such program.
type Tool struct {
	Path   string
	search string // its PATH
}

// Find returns the zero Tool if PATH has none of that name.
func Find(name string, p *policy.Policy) (Tool, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return Tool{}, nil //nolint:nilerr // it is absent, or in a relative directory
	}
	if place := Untrusted(path, p); place != "" {
		return Tool{}, fault.New("the %s on PATH, %s, lies in %s, which is not trusted", name, path, place).Hint("take its directory off PATH")
	}
	return Tool{path, SearchPath(p)}, nil
}

// SearchPath is PATH without the directories that a repository has a part in, as one
// has in an active virtual environment. Podman looks there for its runtime and its
// network helper, and kubectl for the program that logs in.
func SearchPath(p *policy.Policy) string {
	return view.HostPath(os.Getenv("PATH"), p.Project(), p.Write)
}

// Untrusted returns the project, or the place that boxes may write, in which path lies.
func Untrusted(path string, p *policy.Policy) string {
	return view.Untrusted(path, p.Project(), p.Write)
}

// CheckSettings refuses a file or directory of settings that a variable names, since
// they can name a program to run. A relative path starts from /, as a Tool does.
func CheckSettings(variable, path string, p *policy.Policy) error {
	if place := Untrusted(filepath.Join("/", path), p); place != "" {
		return fault.New("%s names %s, which lies in %s, and that is not trusted", variable, path, place).
			Hint("keep it elsewhere, or unset %s", variable)
	}
	return nil
}

// Command keeps the tool from the terminal's signals, and out of the project.
func (t Tool) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, t.Path, args...)
	cmd.Dir, cmd.SysProcAttr, cmd.WaitDelay = "/", sys.Session(), time.Second
	cmd.Env = append(cmd.Environ(), "PATH="+t.search)
	return cmd
}

// StartPiped starts cmd, and returns the other ends of its stdin and its stdout.
// Unlike those of cmd.StdoutPipe, they outlast its Wait and take deadlines.
func StartPiped(cmd *exec.Cmd) (in, out *os.File, err error) {
	stdin, in, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	if err != nil {
		return nil, nil, errors.Join(err, in.Close())
	}
	defer stdout.Close()
	cmd.Stdin, cmd.Stdout = stdin, stdout
	if err := cmd.Start(); err != nil {
		return nil, nil, errors.Join(fault.New("cannot start %s: %w", cmd.Path, err), in.Close(), out.Close())
	}
	return in, out, nil
}

// Mentions reports whether a tool has said one of the phrases, in any letter case.
func Mentions(said string, phrases ...string) bool {
	said = strings.ToLower(said)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, strings.ToLower(phrase)) })
}
