package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/approve"
	"cordon/internal/fault"
	"cordon/internal/guard"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/secret"
	"cordon/internal/sys/unix"
	"cordon/internal/text"
	"cordon/internal/view"
)

// maxAudited is as much as a shell can be given in one argument.
const maxAudited = 128 << 10

// Usable finds out, at little cost, what would keep any command out of the box.
func (b *Box) Usable() error {
	if err := b.Check(); err != nil {
		return err
	}
	if err := b.checkOwnProgram(); err != nil {
		return err
	}
	err := unix.Access(b.Host.State+"/", unix.R_OK|unix.W_OK|unix.X_OK)
	if errors.Is(err, os.ErrNotExist) {
		err = MakeState(b.Host)
	}
	if err != nil {
		return fault.New("cannot use the state directory %s: %w", b.Host.State, err)
	}
	_, err = b.Exists()
	return err
}

// checkOwnProgram refuses a box that could replace what the harness starts on the
// host for its next command: this program, or a link by which it was called.
func (b *Box) checkOwnProgram() error {
	for _, path := range slices.Compact([]string{b.Host.Self, os.Args[0]}) {
		if filepath.IsAbs(path) && !b.outOfReach(path) {
			return fault.New("cordon itself, %s, lies where the box may write, and would run on the host", path).
				Hint("move it out of the project and of files.write, and install its hooks or shims again")
		}
	}
	return nil
}

// CheckShim does the same for the shim that has started this program.
func (b *Box) CheckShim(path string) error {
	if !filepath.IsAbs(path) || b.outOfReach(path) {
		return nil
	}
	return fault.New("the shim %s lies where the box may write, and would run on the host", path).
		Hint("install the shims with an XDG_DATA_HOME that is outside the project and files.write")
}

// Audit records a line that a harness is about to run on the host.
func (b *Box) Audit(harness, session, dir, line string) error {
	const mostName = 4096
	line = secret.NewVault(nil).Redact(line)
	return b.recordUncontained(journal.Hook{
		Mode: string(policy.HookAudit), Harness: harness, Session: session[:min(len(session), mostName)], Dir: dir[:min(len(dir), mostName)],
		Line: line[:min(len(line), maxAudited)], Cut: len(line) > maxAudited,
	})
}

// recordUncontained returns once the record is sealed.
func (b *Box) recordUncontained(e journal.Hook) error {
	if err := b.create(); err != nil {
		return err
	}
	log, err := b.OpenLog()
	if err != nil {
		return err
	}
	e.Uncontained = true
	return errors.Join(log.Append("", e), log.Close())
}

// HostProgram finds a program that the operator lets stay on the host. It
// refuses one that a repository or a box could have put there.
func (b *Box) HostProgram(name string) (path string, err error) {
	if !slices.Contains(b.Policy.Config.Hook.Passthrough, policy.HostProgram(name)) {
		return "", fault.New("%s is not in hook.passthrough", name).Hint("run it as any other command, in the box; only the user can add it, in config.toml")
	}
	if path, err = exec.LookPath(name); err != nil {
		return "", err
	}
	if !b.outOfReach(path) {
		return "", fault.New("%s leads to %s, where a box may write, so it cannot run on the host", name, path).
			Hint("give its absolute path, in hook.passthrough and in the command")
	}
	return path, nil
}

func (b *Box) outOfReach(path string) bool {
	return filepath.IsAbs(path) && view.Exposed(path, b.Root, b.Policy.Write) == ""
}

// HostEnviron returns the variables for a program of the operator's that runs on the
// host. Its PATH leaves out where a box may write, since it may start others by name.
func (b *Box) HostEnviron() []string {
	env := slices.DeleteFunc(slices.Clone(b.Host.Environ), func(v string) bool { return strings.HasPrefix(v, "PATH=") })
	return append(env, "PATH="+view.HostPath(b.Host.Getenv("PATH"), b.Root, b.Policy.Write))
}

// ClearPassthrough applies the exec rules to a call of the program at path, asks
// if they say so, and records the outcome. With two nils the call may go ahead.
func (b *Box) ClearPassthrough(ctx context.Context, harness, path string, argv []string) (*RefusedCommand, error) {
	redact := secret.NewVault(nil).Redact
	record := journal.Hook{Mode: "passthrough", Harness: harness, Dir: b.Dir, Path: path}
	for _, arg := range argv {
		record.Argv = append(record.Argv, redact(arg))
	}
	verdict, command := strictest(hostProgramAt(path).Commands(argv), b.Policy.DecideExec)
	if verdict.Decision != policy.Allow {
		record.Rule, record.Source = verdict.Match, verdict.Source
	}
	switch verdict.Decision {
	case policy.Deny:
		record.Refused = fmt.Sprintf("the rule %q denies it", verdict.Match)
	case policy.Ask:
		desk, done, err := b.OpenDesk(redact)
		if err != nil {
			return nil, err
		}
		// The subject differs from that in a box, so that a yes for there is none for here.
		answer, err := desk.Ask(ctx, approve.Question{
			Action: string(policy.Exec), Subject: "on the host: " + text.Shell(command...),
			Reason: fmt.Sprintf("the rule %q (%s) asks", verdict.Match, verdict.Source),
		})
		if err = errors.Join(err, done()); err != nil {
			return nil, err
		} else if !answer.Allowed {
			record.Refused = answer.Why()
		}
	}
	if err := b.recordUncontained(record); err != nil || record.Refused == "" {
		return nil, err
	}
	const mostShown = 200
	return &RefusedCommand{Line: approve.Shorten(text.Shell(record.Argv...), mostShown), Why: record.Refused, Remedy: remedyFor(verdict), Count: 1}, nil
}

func hostProgramAt(path string) guard.Program {
	p := guard.Program{Path: path, File: resolve(path)}
	if f, err := os.Open(path); err == nil { // else it is no script
		defer f.Close()
		head := make([]byte, guard.HeadSize)
		n, _ := f.Read(head)
		p.Interpreter = guard.Interpreter(head[:n])
	}
	return p
}
