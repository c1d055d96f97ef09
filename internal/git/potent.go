package git

import (
	"os"
	"path/filepath"
)

// Potent returns the paths through which a write could have the host's git run
// a command: the configuration files that it reads or would include, and the
// folders of hooks and the fsmonitor hook that those name. They need not exist.
func (r *Repo) Potent() (configs, hooks []string) {
	l := loader{repo: r, home: os.Getenv("HOME"), everyInclude: true}
	l.loadUser(os.Getenv)
	l.loadRepo()
	hooks = []string{r.Common + "/hooks"}
	for _, s := range l.settings {
		if s.value == "" || !s.is("core", "hookspath") && !s.is("core", "fsmonitor") {
			continue
		}
		path := expandHome(s.value, l.home)
		if !filepath.IsAbs(path) {
			if s.key == "fsmonitor" && filepath.Base(path) == path {
				continue // a boolean, or a program on PATH
			}
			path = filepath.Join(r.Top, path)
		}
		hooks = append(hooks, path)
	}
	return l.tried, hooks
}
