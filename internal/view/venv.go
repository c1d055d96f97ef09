package view

import (
	"path/filepath"
	"slices"

	"cordon/internal/text"
)

// virtualEnvs shows the interpreters of the project's Python environments. The
// project chooses where those links lead, so only a version manager's tree is
// shown for them. For any other it returns a warning if the environment is on
// PATH, where the system's Python would quietly take its place.
func (b *builder) virtualEnvs(path string) (warnings []string) {
	onPath := filepath.SplitList(path)
	dirs := append([]string{b.Project + "/.venv/bin", b.Project + "/venv/bin"}, onPath...)
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
		if !Within(dir, b.Project) || !exists(dir+"/python") {
			continue
		}
		t, ok := b.follow(dir + "/python")
		if !ok || b.visible(t.real) {
			continue
		}
		for _, m := range append(managers[:], uvPythons) {
			if root := b.located(m.variable, m.usual); Within(t.real, root) {
				b.showTool(root)
			}
		}
		if !b.visible(t.real) && slices.Contains(onPath, dir) {
			warnings = append(warnings, "by policy the box does not see the Python of "+dir+"; show it with --read "+text.Shell(InstallOf(t.real)))
		}
	}
	return warnings
}

// InstallOf returns what to suggest showing so that a program works: the
// directory above its bin if that has a lib too, or else the program itself.
func InstallOf(program string) string {
	dir := filepath.Dir(program)
	if prefix := filepath.Dir(dir); filepath.Base(dir) == "bin" && exists(prefix+"/lib") && !exists(prefix+"/.ssh") && filepath.Base(prefix) != ".local" {
		return prefix
	}
	return program
}
