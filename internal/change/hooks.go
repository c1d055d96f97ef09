package change

import (
	"os"
	"path/filepath"

	"cordon/internal/sys"
)

// potent is a path of the project that the host's git runs or obeys because
// its configuration says so, whatever the name.
type potent struct{ path, reason string }

// potentPaths finds hooks, included settings, and the targets of links to either.
func (s *Store) potentPaths() (paths []potent) {
	if s.cfg.Repo == nil {
		return nil
	}
	add := func(path, reason string) {
		resolved, _ := sys.Resolve(path)
		for _, p := range []string{path, resolved} {
			if rel, err := filepath.Rel(s.cfg.Project, p); err == nil && rel != "." && filepath.IsLocal(rel) {
				paths = append(paths, potent{rel, reason})
			}
		}
	}
	configs, hookDirs := s.cfg.Repo.Potent()
	for _, file := range configs {
		add(file, "settings that the host's git reads")
	}
	for _, dir := range hookDirs {
		add(dir, "a git hook")
		hooks, _ := os.ReadDir(dir)
		for _, hook := range hooks {
			if hook.Type()&os.ModeSymlink != 0 {
				target, _ := os.Readlink(filepath.Join(dir, hook.Name()))
				add(from(dir, target), "a git hook")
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
