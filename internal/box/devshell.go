package box

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/devshell"
	"cordon/internal/fault"
	"cordon/internal/prep"
	"cordon/internal/text"
	"cordon/internal/view"
)

// trustedShell returns nil if the box is to have no dev shell, which costs a
// project without one a single system call.
func (b *Box) trustedShell() (*devshell.Trust, error) {
	trusted, err := b.DevShell().Trusted()
	if trusted == nil || b.Uncontained() {
		return nil, err
	}
	if source := b.Policy.PrepCappedBy(); source != "" {
		return nil, fault.New("the project's Nix dev shell is built on the host, and %s limits what may run there", source).
			Hint("do without the shell: cordon trust --nix --revoke")
	}
	return trusted, trusted.Check(b.Root)
}

// untrustedShell reports whether the project has a flake that its boxes could use, and do not.
func (b *Box) untrustedShell() bool {
	trusted, err := b.DevShell().Trusted()
	return trusted == nil && err == nil && !b.Uncontained() && b.HasFlake()
}

// HasFlake reports whether the project may have a dev shell.
func (p *Project) HasFlake() bool {
	_, err := os.Lstat(filepath.Join(p.Root, devshell.Flake))
	return err == nil
}

func (a *access) useShell(shell *devshell.Shell) {
	a.extra.DevShell = &view.DevShell{Store: devshell.StoreDir(a.Host.Getenv), Path: shell.Path, Env: shell.Env}
}

// planShell gives a plan the dev shell if that is built, and else returns the
// command that would build it.
func (a *access) planShell() (build []string, err error) {
	trusted, err := a.trustedShell()
	if trusted == nil || err != nil {
		return nil, err
	}
	shell := a.DevShell().Cached(trusted, devshell.StoreDir(a.Host.Getenv))
	if shell == nil {
		return a.DevShell().Argv(trusted), nil
	}
	a.useShell(shell)
	return nil, nil
}

// enterShell makes a trusted dev shell the box's toolchain.
func (l *liveBox) enterShell(ctx context.Context, out io.Writer) error {
	trusted, err := l.trustedShell()
	if trusted == nil || err != nil {
		return err
	}
	waited := sayIfSlow(l.Notify, "waiting for the Nix dev shell, which another command is building")
	defer waited()
	shell, err := l.DevShell().Build(ctx, trusted, l.Root, devshell.StoreDir(l.Host.Getenv), func(dir string) ([]byte, error) {
		waited()
		return l.runNix(ctx, trusted, dir, out)
	})
	if err == nil {
		l.access.useShell(shell)
	}
	return err
}

func (l *liveBox) runNix(ctx context.Context, t *devshell.Trust, dir string, out io.Writer) ([]byte, error) {
	argv := l.DevShell().Argv(t)
	host := prep.Host{Root: l.Root, Write: l.Policy.Write, Dir: dir}
	path := host.Path(l.Host.Getenv("PATH"))
	program, err := host.Program(argv[0], path, nil)
	if err != nil {
		return nil, fault.New("the project's Nix dev shell cannot be built: %w", err).Hint("put nix on PATH, or do without the shell: cordon trust --nix --revoke")
	}
	if err := l.checkNixFiles(); err != nil {
		return nil, err
	}
	l.Notify("building the Nix dev shell " + t.Name + ", on the host")
	env := slices.DeleteFunc(slices.Clone(l.Host.Environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !devshell.Passes(name)
	})
	printed := &upTo{most: devshell.MaxOutput}
	c := hostCommand{name: "nix", program: program, argv: argv, dir: dir, env: append(env, "PATH="+path), result: printed}
	if err = l.runOnHost(ctx, c, out); err != nil {
		return nil, fault.New("the project's Nix dev shell cannot be built: nix: %w", err).
			Hint("nix sees only the trusted files: add any other that the flake reads with `cordon trust --nix --input PATTERN`\n" +
				"to do without the shell: cordon trust --nix --revoke")
	}
	return printed.kept.Bytes(), nil
}

// checkNixFiles refuses a Nix that would obey what a repository or a box can
// write. Its settings can name a program to run, and it believes its caches.
func (l *liveBox) checkNixFiles() error {
	for _, path := range devshell.Obeyed(l.Host.Getenv) {
		if place := view.ExposedOnceMade(path, l.Root, l.Policy.Write); place != "" {
			return fault.New("the project's Nix dev shell cannot be built: nix relies on %s, and a box can write in %s", text.Shell(path), text.Shell(place)).
				Hint("move it out of there, or do without the shell: cordon trust --nix --revoke")
		}
	}
	return nil
}

// upTo keeps what is written to it until that is more than so many bytes.
type upTo struct {
	kept bytes.Buffer
	most int
}

func (u *upTo) Write(p []byte) (int, error) {
	if u.kept.Len() <= u.most {
		u.kept.Write(p)
	}
	return len(p), nil
}
