package git

import (
	"os"
	"path/filepath"
	"slices"
)

// Redirection is what makes a copy of a repository, at another path, lead to
// itself alone. Its keys are the real paths of files.
type Redirection struct {
	// Files has new content for those that hold one path: .git, gitdir and commondir.
	Files map[string][]byte
	// WorkTrees has each configuration file whose core.worktree must change.
	WorkTrees map[string]WorkTree
}

// WorkTree is the value of core.worktree on the host and in the copy.
type WorkTree struct{ Real, Copied string }

// Redirect covers the repository, its submodules, and its other worktrees. moved
// gives a path's place in the copy, or the path itself if it has none.
func (r *Repo) Redirect(moved func(path string) string) Redirection {
	d := redirector{Redirection{map[string][]byte{}, map[string]WorkTree{}}, moved}
	d.dotGit(r.Top, r.Dir)
	for _, dir := range r.Dirs() {
		d.gitDir(dir)
	}
	return d.Redirection
}

type redirector struct {
	Redirection
	moved func(string) string
}

// stray returns where a path that is written in dir leads, if that has a place in
// the copy and the same words would not lead there.
func (d *redirector) stray(dir, written string) (target string, ok bool) {
	target, err := resolve(dir, written)
	if err != nil || d.moved(target) == target {
		return target, false
	}
	return target, filepath.IsAbs(written) || filepath.Join(d.moved(dir), written) != d.moved(target)
}

// dotGit redirects the .git of a work tree, if it leads to gitDir.
func (d *redirector) dotGit(top, gitDir string) {
	name := top + "/.git"
	if to, err := follow(top, name); err != nil || to != gitDir || to == name || d.moved(top) == top {
		return
	}
	written, err := os.Readlink(name)
	if line, lineErr := readLine(name); err != nil && lineErr == nil {
		written = line[len("gitdir: "):]
	}
	if _, ok := d.stray(top, written); ok {
		d.Files[name] = []byte("gitdir: " + d.moved(gitDir) + "\n")
	}
}

func (d *redirector) gitDir(dir string) {
	for _, name := range []string{dir + "/config", dir + "/config.worktree"} {
		data, _ := readFile(name, maxConfig)
		settings, _ := parseConfig(data)
		if written, ok := settings.get("core", "worktree"); ok {
			top, strays := d.stray(dir, written)
			if d.dotGit(top, dir); strays {
				d.WorkTrees[name] = WorkTree{written, d.moved(top)}
			}
		}
	}
	for _, name := range []string{dir + "/gitdir", dir + "/commondir"} {
		written, err := readLine(name)
		if err != nil {
			continue
		}
		target, strays := d.stray(dir, written)
		if strays {
			d.Files[name] = []byte(d.moved(target) + "\n")
		}
		if name == dir+"/gitdir" {
			d.dotGit(filepath.Dir(target), dir)
		}
	}
}

// SwapWorkTree returns a configuration with another core.worktree, or nil unless
// it can be read and has the old one.
func SwapWorkTree(data []byte, old, value string) []byte {
	settings, err := parseConfig(data)
	if have, _ := settings.get("core", "worktree"); err != nil || have != old {
		return nil
	}
	settings = slices.DeleteFunc(settings, func(s setting) bool { return s.is("core", "worktree") })
	return append(settings, setting{section: "core", key: "worktree", value: value}).format()
}

// ReadConfig returns the content of one of the host's configuration files.
func ReadConfig(path string) ([]byte, error) { return readFile(path, maxConfig) }
