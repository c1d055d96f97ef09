package box

import (
	"bytes"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/devshell"
	"cordon/internal/fault"
	"cordon/internal/prep"
	"cordon/internal/view"
)

// DevShell returns the store of the project's Nix dev shell.
func (p *Project) DevShell() devshell.Store {
	return devshell.Store(filepath.Join(p.Host.State, "nix", filepath.Base(p.boxesDir())))
}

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
func (l *liveBox) enterShell(out io.Writer) error {
	trusted, err := l.trustedShell()
	if trusted == nil || err != nil {
		return err
	}
	store := l.DevShell()
	shell, err := store.Build(trusted, l.Root, devshell.StoreDir(l.Host.Getenv), func(dir string) ([]byte, error) {
		l.Notify("building the Nix dev shell " + trusted.Name + ", on the host")
		return l.runNix(store.Argv(trusted), dir, out)
	})
	if err == nil {
		l.access.useShell(shell)
	}
	return err
}

func (l *liveBox) runNix(argv []string, dir string, out io.Writer) ([]byte, error) {
	host := prep.Host{Root: l.Root, Write: l.Policy.Write, Dir: dir}
	path := host.Path(l.Host.Getenv("PATH"))
	program, err := host.Program(argv[0], path, nil)
	if err != nil {
		return nil, fault.New("the project's Nix dev shell cannot be built: %w", err).Hint("put nix on PATH, or do without the shell: cordon trust --nix --revoke")
	}
	env := slices.DeleteFunc(slices.Clone(l.Host.Environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !devshell.Passes(name)
	})
	printed := &upTo{most: devshell.MaxOutput}
	c := hostCommand{name: "nix", program: program, argv: argv, dir: dir, env: append(env, "PATH="+path), result: printed}
	if err = l.runOnHost(c, out); err != nil {
		return nil, fault.New("the project's Nix dev shell cannot be built: nix: %w", err).
			Hint("nix sees only the trusted files; add any other that the flake reads with `cordon trust --nix --input PATTERN`")
	}
	return printed.kept.Bytes(), nil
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
