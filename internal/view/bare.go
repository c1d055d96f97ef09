package view

import (
	"cmp"
	"path/filepath"
	"slices"

	"cordon/internal/policy"
)

// Bare is the view of a run with no walls: no mounts, and an environment that is
// built as a box's is, but for what only a box has.
func Bare(h Host, p *policy.Policy, dir string) *View {
	fixed := map[string]string{"HOME": h.Home, "CORDON_UNCONTAINED": "1"}
	names := slices.Concat(pointers[:], trustStores[:], []string{
		"USER", "LOGNAME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
	})
	for _, m := range managers {
		names = append(names, m.variable)
	}
	for _, c := range companions {
		names = append(names, c.variable)
	}
	for _, name := range names {
		if value := h.Getenv(name); value != "" {
			fixed[name] = value
		}
	}
	fixed["PATH"], fixed["SHELL"] = cmp.Or(h.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin"), "/bin/sh"
	if shell := h.Getenv("SHELL"); filepath.IsAbs(shell) {
		fixed["SHELL"] = shell
	}
	v := &View{fixed: fixed}
	v.Env = v.Environment(h, dir, p.Env)
	v.Path, v.Shell = Getenv(v.Env, "PATH"), Getenv(v.Env, "SHELL")
	return v
}
