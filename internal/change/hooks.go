package change

import (
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/fsx"
	"cordon/internal/git"
)

// hookPaths returns the paths of the project from which the host's git runs
// hooks, whatever their names: core.hooksPath, and the targets of linked hooks.
func (s *Store) hookPaths() (paths []string) {
	if s.cfg.Repo == nil {
		return nil
	}
	add := func(path string) {
		resolved, _ := filepath.EvalSymlinks(path)
		for _, p := range []string{path, resolved} {
			if rel, err := filepath.Rel(s.cfg.Project, p); err == nil && rel != "." && filepath.IsLocal(rel) {
				paths = append(paths, rel)
			}
		}
	}
	for _, dir := range append(configuredHooks(s.cfg.Repo), s.cfg.Repo.Common+"/hooks") {
		dir = from(s.cfg.Project, dir)
		add(dir)
		hooks, _ := os.ReadDir(dir)
		for _, hook := range hooks {
			if hook.Type()&os.ModeSymlink != 0 {
				target, _ := os.Readlink(filepath.Join(dir, hook.Name()))
				add(from(dir, target))
			}
		}
	}
	return paths
}

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// configuredHooks finds hooksPath in any section of the repository's own
// configuration. Finding too much would only hold a path too many.
func configuredHooks(repo *git.Repo) (dirs []string) {
	common, err := fsx.Open(repo.Common)
	if err != nil {
		return nil
	}
	defer common.Close()
	config, _ := common.ReadFile("config", 1<<20)
	for line := range strings.Lines(string(config)) {
		if key, value, _ := strings.Cut(line, "="); strings.EqualFold(strings.TrimSpace(key), "hooksPath") {
			dirs = append(dirs, strings.Trim(strings.TrimSpace(value), `"`))
		}
	}
	return dirs
}
