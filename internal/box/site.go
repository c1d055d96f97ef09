package box

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/git"
	"cordon/internal/sys"
	"cordon/internal/view"
)

// ThisHost describes the machine and the user that cordon runs as.
func ThisHost() (view.Host, error) {
	h := view.Host{UID: os.Geteuid(), GID: os.Getegid(), Environ: os.Environ()}
	home := os.Getenv("HOME")
	if !filepath.IsAbs(home) {
		_, home = view.Account(h.UID)
	}
	if h.Home = resolve(home); !filepath.IsAbs(home) || h.Home == "/" {
		return h, fault.Usage("there is no home directory").Hint("set HOME to a directory of your own")
	}
	base := func(variable, usual string) string {
		// The XDG specification has a relative path ignored.
		if dir := os.Getenv(variable); filepath.IsAbs(dir) {
			return resolve(filepath.Join(dir, "cordon"))
		}
		return resolve(filepath.Join(h.Home, usual, "cordon"))
	}
	h.State, h.Config = base("XDG_STATE_HOME", ".local/state"), base("XDG_CONFIG_HOME", ".config")
	var err error
	h.Self, err = os.Executable()
	return h, err
}

// resolve follows the links in as much of a path as exists.
func resolve(path string) string {
	if resolved, err := sys.Resolve(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

// KeyPath is where the key that seals logs is kept.
func KeyPath(h view.Host) string { return filepath.Join(h.State, "seal_key") }

// Project is the git work tree that holds the working directory, or else that
// directory.
type Project struct {
	Host view.Host
	Root string
	Repo *git.Repo // nil without git
	Dir  string    // the working directory
	// byPath says that the user may be in another project, on which a suggested
	// command would act.
	byPath bool
}

// FindProject returns the project that dir belongs to.
func FindProject(h view.Host, dir string) (*Project, error) {
	dir, err := sys.Resolve(dir)
	if err != nil {
		return nil, fault.Usage("cannot find the working directory: %w", err)
	}
	p := &Project{Host: h, Root: dir, Dir: dir}
	if p.Repo, err = git.Discover(dir); err != nil {
		return nil, err
	}
	if p.Repo != nil {
		p.Root = p.Repo.Top
	}
	view.Shun(p.Root, nil)
	return p, nil
}

// ProjectAt returns the project whose root is exactly dir, which may be gone.
func ProjectAt(h view.Host, dir string) *Project {
	p := &Project{Host: h, Root: resolve(dir), Dir: resolve(dir), byPath: true}
	if repo, err := git.Discover(p.Root); err == nil && repo != nil && repo.Top == p.Root {
		p.Repo = repo
	}
	return p
}

// Check refuses a project that would bring more into a box than a project.
func (p *Project) Check() error {
	const elsewhere = "change to the directory of one project"
	switch h := p.Host; {
	case p.Root == "/":
		return fault.Usage("the project would be /, the whole machine").Hint(elsewhere)
	case view.Within(h.Home, p.Root) && p.Root != p.Dir:
		return fault.Usage("the project would be the git work tree at %s, which holds your home directory", p.Root).
			Hint("run `git init` here to make this directory a project of its own")
	case view.Within(h.Home, p.Root):
		return fault.Usage("the project would be %s, which holds your home directory", p.Root).Hint(elsewhere)
	case view.Within(h.State, p.Root) || view.Within(p.Root, h.State):
		return fault.Usage("the project %s overlaps cordon's state, %s", p.Root, h.State).Hint("set XDG_STATE_HOME to a place outside the project")
	case view.Within(h.Config, p.Root):
		return fault.Usage("the project %s holds cordon's configuration, %s", p.Root, h.Config).Hint("set XDG_CONFIG_HOME to a place outside the project")
	case view.IsSystem(p.Root):
		return fault.Usage("the project would be %s, which is part of the system", p.Root).Hint(elsewhere)
	}
	return nil
}

// boxesDir is named for people to recognise, and by a hash to be unique.
func (p *Project) boxesDir() string {
	name := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || r == '-' {
			return r
		}
		return -1
	}, strings.ToLower(filepath.Base(p.Root)))
	sum := sha256.Sum256([]byte(p.Root))
	return filepath.Join(p.Host.State, "boxes", cmp.Or(name[:min(len(name), 32)], "project")+"-"+hex.EncodeToString(sum[:8]))
}

// MakeState makes the state directory, or closes it to others if it is open.
func MakeState(h view.Host) error {
	info, err := os.Stat(h.State)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return os.MkdirAll(h.State, 0o700)
	case err != nil:
		return err
	case !info.IsDir():
		return errors.New("it is not a directory")
	case ownerOf(info) != h.UID:
		return fault.New("it belongs to another user").Hint("give this user a HOME or an XDG_STATE_HOME of their own, as `sudo -H` does")
	case info.Mode().Perm() != 0o700:
		return os.Chmod(h.State, 0o700)
	}
	return nil
}
