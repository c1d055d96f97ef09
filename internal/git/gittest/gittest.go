// Package gittest makes real repositories for tests.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

// Home cuts the test off from the machine's git settings, and returns an empty
// directory in which to make repositories. HOME is a sibling of it.
func Home(t testing.TB) string {
	t.Helper()
	testenv.Program(t, "git")
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GIT_") || name == "XDG_CONFIG_HOME" {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	t.Setenv("HOME", root+"/home")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	Sh(t, root, `mkdir home work; cat > home/.gitconfig <<EOF
[user]
	name = Ada
	email = ada@example.test
[init]
	defaultBranch = main
[protocol "file"]
	allow = always
EOF`)
	return root + "/work"
}

// Sh runs a shell script that must succeed, and returns its trimmed output.
func Sh(t testing.TB, dir, script string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s\n%v\n%s%s", script, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// Init is a script that makes the repository p with one commit, and enters it.
const Init = "git init -q p; cd p; mkdir src; echo a > a; echo b > src/b; git add .; git commit -qm first\n"
