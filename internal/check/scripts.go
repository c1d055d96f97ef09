package check

import (
	"path"
	"slices"
	"strings"
)

// EditsScript begins the warning for a change to one of a contract's Scripts.
const EditsScript = "the change edits what this check runs"

// Scripts returns the paths, from the top of the project, of the files that may say
// what the command does. Whoever writes one of them can have it print any counts.
func (c Contract) Scripts() (paths []string) {
	if len(c.Run) == 0 {
		return nil
	}
	var files []string
	if strings.Contains(c.Run[0], "/") {
		files = append(files, c.Run[0])
	}
	switch strings.TrimRight(path.Base(c.Run[0]), "0123456789.") {
	case "npm", "pnpm", "yarn", "bun":
		files = append(files, "package.json", ".npmrc")
	case "make", "gmake":
		files = append(files, "Makefile", "makefile", "GNUmakefile")
	case "just":
		files = append(files, "justfile", "Justfile", ".justfile")
	case "rake":
		files = append(files, "Rakefile")
	case "cargo":
		files = append(files, ".cargo/config.toml", ".cargo/config")
	case "sh", "bash", "dash", "zsh", "node", "python", "ruby", "perl", "php":
		for _, arg := range c.Run[1:] {
			if slices.Contains([]string{"-c", "-ec", "-m", "--test"}, arg) {
				break
			} else if !strings.HasPrefix(arg, "-") {
				files = append(files, arg)
				break
			}
		}
	}
	for _, file := range files {
		if !path.IsAbs(file) {
			paths = append(paths, path.Join(string(c.Dir), file))
		}
	}
	return paths
}

// isInstalled reports whether a path lies among installed dependencies, where a test runner may be.
func isInstalled(name string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool { return dir == "node_modules" || dir == "site-packages" })
}
