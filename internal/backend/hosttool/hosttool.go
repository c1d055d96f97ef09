// Package hosttool runs a program of the user's that a backend drives, such as podman
// or kubectl. It runs outside any box, so no repository may supply it or its helpers.
package hosttool

import (
	"context"
	"errors"
	"os"
	"os/exec"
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
	Path string
	env  []string
}

// Find returns the zero Tool if PATH has none of that name. It refuses one whose
// settings lie where a repository or a box has a part. It leaves out the variables
// in unset, whatever they name.
func Find(name string, p *policy.Policy, unset ...string) (Tool, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return Tool{}, nil //nolint:nilerr // it is absent, or in a relative directory
	}
	if place := view.Untrusted(path, p.Project(), p.Write); place != "" {
		return Tool{}, fault.New("the %s on PATH, %s, lies in %s, which is not trusted", name, path, place).Hint("take its directory off PATH")
	}
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		key, _, _ := strings.Cut(variable, "=")
		return slices.Contains(unset, key)
	})
	env, err = view.HostEnviron(env, name, p.Project(), p.Write)
	if err != nil {
		return Tool{}, err
	}
	return Tool{path, env}, nil
}

// SearchPath is PATH without the directories that a repository has a part in, as one
// has in an active virtual environment. Podman looks there for its runtime and its
// network helper, and kubectl for the program that logs in.
func SearchPath(p *policy.Policy) string {
	return view.HostPath(os.Getenv("PATH"), p.Project(), p.Write)
}

// Command keeps the tool from the terminal's signals, and out of the project.
func (t Tool) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, t.Path, args...)
	cmd.Dir, cmd.SysProcAttr, cmd.WaitDelay = "/", sys.Session(), time.Second
	cmd.Env = slices.Concat(t.env, []string{"PWD=/"})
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
