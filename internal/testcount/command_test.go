package testcount

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestIsRunner(t *testing.T) {
	for want, commands := range map[bool][]string{
		true: {
			"go test ./...", "/usr/bin/go -C a test", "cargo +nightly test", "cargo nextest run", "pytest-3", "py.test -qq",
			"python3.12 -W error -m unittest", "uv run --with x pytest", "coverage run -m pytest", "node --test", "npx -y jest@29",
			"node node_modules/jest/bin/jest.js", "pnpm exec vitest run", "yarn mocha", "env A=b timeout 5m bundle exec rspec",
			"php vendor/bin/phpunit", "ctest", "./mvnw -q verify", "./gradlew :app:testDebugUnitTest", "gradle build",
		},
		false: {
			"", "env", "go vet ./test", "go run . test", "cargo clippy", "cargo nextest list", "npm install jest", "npm test", "make test",
			"python3 -m mypy pytest", "node test.js", "echo pytest", "mvn compile", "gradle build -x test", "gradle testClasses",
		},
	} {
		for _, c := range commands {
			if IsRunner(strings.Fields(c)) != want {
				t.Errorf("IsRunner(%q) is %v", c, !want)
			}
		}
	}
}

func TestEnvRevealsSkipsAndHarmsNoGoCommand(t *testing.T) {
	if got := Env([]string{"GOFLAGS=-a", "GOFLAGS=-mod=mod"}); !slices.Equal(got, []string{"GOFLAGS=-mod=mod -v"}) {
		t.Errorf("the user's flags are lost: %q", got)
	}
	dir := t.TempDir()
	for name, src := range map[string]string{
		"go.mod":    "module a\ngo 1.22\n",
		"a.go":      "package main\n\nfunc main() {}\n",
		"a_test.go": "package main\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) { t.Skip() }\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(src), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	run := func(args string, env ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", strings.Fields(args)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("go %s with %q: %v", args, env, err)
		}
		return string(out)
	}
	env := Env(os.Environ())
	for _, args := range []string{"version", "env GOARCH", "list ./...", "fmt", "generate", "mod tidy", "vet", "run ."} {
		if got, want := run(args, env...), run(args); got != want {
			t.Errorf("go %s prints %q, not %q", args, got, want)
		}
	}
	if got := readAll(run("test -vet=off .")); got.Skipped != 0 {
		t.Errorf("control: plain go test showed the skip: %+v", got)
	}
	if got := readAll(run("test -vet=off .", env...)); got.Counts != (Counts{Skipped: 1}) {
		t.Errorf("got %+v", got)
	}
}
