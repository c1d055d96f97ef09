package check

import (
	"path"
	"slices"
	"strings"
	"testing"
)

func TestScriptsBehindShellsAndLaunchers(t *testing.T) {
	const makefiles = "Makefile makefile GNUmakefile"
	for line, want := range map[string]string{
		"make test": makefiles,
		"CI=1 timeout -s KILL 5m env -u X A=b make test 2>&1 | tee logs/out": makefiles,
		"make -Csub -f t.mk":                       "sub/Makefile sub/makefile sub/GNUmakefile sub/t.mk",
		"(cd web && npm test); ./t.sh>out":         "web/package.json web/.npmrc t.sh",
		"npm --prefix=web test":                    "web/package.json web/.npmrc",
		"# it's quick\nif . env.sh; then rake; fi": "env.sh Rakefile",
		`bash -euo pipefail "my tests/run"`:        "my tests/run",
		`bash -lc 'bundle exec rake'`:              "Rakefile",
		"uv run --with x python3 -W error t.py":    "t.py",
		"python -m pytest tests/a.py":              "pytest.py pytest/__main__.py",
		"node --import tsx \\\n run.ts":            "run.ts",
		"cd /opt && ./run; /usr/bin/env true":      "",
		"echo 'a; make'; uv run pytest ./tests":    "",
		"node --test a.js; python -c pass":         "",
	} {
		if got := strings.Join(command("sh", "-c", line).Scripts(), " "); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func FuzzScripts(f *testing.F) {
	f.Add("(cd 'a b' && env X=1 bash -c \"make -C c\") # d\\")
	f.Add("env -C; . -c; sh -c; cd; ) \"")
	f.Fuzz(func(t *testing.T, line string) {
		scripts := command("sh", "-c", "make\n"+line).Scripts()
		if !slices.Contains(scripts, "Makefile") || slices.ContainsFunc(scripts, path.IsAbs) {
			t.Errorf("%q gives %q", line, scripts)
		}
	})
}
