package suggest

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// registries has a line for each preset: its name, then the files that call for it.
const registries = `cargo Cargo.lock Cargo.toml
composer composer.lock composer.json
conda conda-lock.yml pixi.lock environment.yml environment.yaml
go go.sum go.mod go.work
gradle gradle.lockfile build.gradle build.gradle.kts
maven gradle.lockfile build.gradle build.gradle.kts pom.xml
npm package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb package.json
nuget packages.lock.json *.csproj *.fsproj
pypi uv.lock poetry.lock pdm.lock Pipfile.lock pylock.toml requirements*.txt pyproject.toml setup.py
rubygems Gemfile.lock Gemfile
rustup rust-toolchain.toml rust-toolchain`

// Need is a preset that a project seems to use.
type Need struct {
	Preset string `json:"preset"`
	// File is the name or pattern that was found, and never the project's own text.
	File string `json:"file"`
}

// Needs looks for lock files and manifests at the top of a project and two
// levels down, in the first 2,000 directories. It opens none of them.
func Needs(project fs.FS) (needs []Need) {
	const maxDepth, maxDirs = 2, 2000
	found := map[string]bool{}
	for dirs, i := []string{"."}, 0; i < min(len(dirs), maxDirs); i++ {
		entries, _ := fs.ReadDir(project, dirs[i]) // what cannot be listed calls for nothing
		for _, e := range entries {
			if sub := path.Join(dirs[i], e.Name()); !e.IsDir() {
				found[e.Name()] = true
			} else if strings.Count(sub, "/") < maxDepth && !foreign(e.Name()) && !holdsCases(dirs[i]) {
				dirs = append(dirs, sub)
			}
		}
	}
	names := slices.Collect(maps.Keys(found))
	for line := range strings.Lines(registries) {
		words := strings.Fields(line)
		for _, pattern := range words[1:] {
			if slices.ContainsFunc(names, func(name string) bool { ok, _ := path.Match(pattern, name); return ok }) {
				needs = append(needs, Need{"@" + words[0], pattern})
				break
			}
		}
	}
	return needs
}

// foreign reports whether a directory holds other people's packages, or samples.
func foreign(name string) bool {
	return name[0] == '.' || slices.Contains([]string{"node_modules", "vendor", "third_party", "venv", "target", "testdata", "fixtures"}, name)
}

// holdsCases reports whether a directory's own directories are as a rule imported
// suites or samples, in whatever language.
func holdsCases(dir string) bool {
	return slices.Contains([]string{"test", "tests", "example", "examples", "samples"}, dir)
}

// Starter returns a first cordon.toml.
func Starter(needs []Need) string {
	allow := "# allow = [\"@npm\", \"api.example.com\"]\n"
	if len(needs) > 0 {
		allow = "allow = [\n"
		for _, n := range needs {
			allow += fmt.Sprintf("  %-12s # %s\n", `"`+n.Preset+`",`, n.File)
		}
		allow += "]\n"
	}
	return `# What a box may do in this project. A line that tightens applies at once; one
# that widens waits for "cordon trust". "cordon policy explain" shows the result.

[network]
# Other hosts are refused. "cordon policy suggest" lists what a box has wanted.
` + allow + `
# What "cordon check" and "cordon work" run.
# [checks.test]
# run = ["make", "test"]

# [files]
# hide = [".env"]

# [limits]
# timeout = "2h"

# [[rule]]
# action = "exec"      # network, secret, exec, apply or tool
# match = "make deploy*"
# decision = "ask"     # allow, ask or deny
`
}
