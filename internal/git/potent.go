package git

import (
	"os"
	"path/filepath"
	"strings"
)

// Potent returns the paths through which a write could have the host's git run
// a command: the configuration files that it reads or would include, and the
// folders of hooks, the hooks and the fsmonitor that those name. They need not exist.
func (r *Repo) Potent() (configs, hooks []string) {
	l := loader{repo: r, home: os.Getenv("HOME"), everyInclude: true}
	l.loadUser(os.Getenv)
	l.loadRepo()
	hooks = []string{r.Common + "/hooks"}
	for _, s := range l.settings {
		var path string
		switch {
		case s.is("core", "hookspath"), s.is("core", "fsmonitor"):
			path = pathValue(s.value, l.home)
		case s.section == "hook" && s.hasSub && s.key == "command":
			program, _, _ := strings.Cut(s.value, " ")
			path = expandHome(strings.Trim(program, `"'`), l.home)
		}
		if path == "" || s.key != "hookspath" && !strings.Contains(path, "/") {
			continue // a boolean, or a program on PATH
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(r.Top, path)
		}
		hooks = append(hooks, path)
	}
	return l.tried, hooks
}
