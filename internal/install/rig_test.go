package install

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// rig is a Site in a scratch directory.
type rig struct {
	Site
	t    *testing.T
	root string
	env  map[string]string
}

func newRig(t *testing.T) *rig {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	r := &rig{t: t, root: root, env: map[string]string{"GEMINI_CLI_TRUST_WORKSPACE": "true"}}
	r.Site = Site{
		Home: root + "/home", State: root + "/state", Etc: root + "/etc", Program: root + "/bin/cordon", Mode: "rewrite",
		Dir: root + "/project", Project: root + "/project", Getenv: func(name string) string { return r.env[name] },
	}
	for _, dir := range []string{r.Home, r.Project, r.State} {
		must(t, os.Mkdir(dir, 0o700))
	}
	r.write("bin/cordon", "#!/bin/sh\n")
	r.write("etc/codex/config.toml", "sandbox_mode = 'danger-full-access'")
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) write(name, content string) {
	r.t.Helper()
	path := filepath.Join(r.root, name)
	must(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(r.t, os.WriteFile(path, []byte(content), 0o750))
}

func (r *rig) link(target, name string) {
	r.t.Helper()
	path := filepath.Join(r.root, name)
	must(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(r.t, os.Symlink(target, path))
}

func (r *rig) read(name string) string {
	r.t.Helper()
	data, err := os.ReadFile(filepath.Join(r.root, name))
	must(r.t, err)
	return string(data)
}

func (r *rig) edit(name, old, with string) {
	r.t.Helper()
	if !strings.Contains(r.read(name), old) {
		r.t.Fatalf("no %q in\n%s", old, r.read(name))
	}
	r.write(name, strings.Replace(r.read(name), old, with, 1))
}

// snapshot describes everything but cordon's state.
func (r *rig) snapshot() (all string) {
	must(r.t, filepath.Walk(r.root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == r.State {
			return filepath.SkipDir
		}
		target, _ := os.Readlink(path)
		var data []byte
		if info.Mode().IsRegular() {
			data, err = os.ReadFile(path)
		}
		all += fmt.Sprintf("%s %v %s %q\n", path[len(r.root):], info.Mode(), target, data)
		return err
	}))
	return all
}

func (r *rig) same(before string) {
	r.t.Helper()
	if after := r.snapshot(); after != before {
		r.t.Fatalf("it was\n%s\nand is\n%s", before, after)
	}
}

func (r *rig) install(name string, scope Scope, want Outcome) Result {
	r.t.Helper()
	result, err := r.Install(name, scope, "")
	if must(r.t, err); result.Outcome != want {
		r.t.Fatalf("got %+v, want %s", result, want)
	}
	return result
}

func (r *rig) uninstall(name string, scope Scope, want Outcome) {
	r.t.Helper()
	result, err := r.Uninstall(name, scope)
	if must(r.t, err); result.Outcome != want {
		r.t.Fatalf("got %+v, want %s", result, want)
	}
}

// problems lists those of the one hook that is installed.
func (r *rig) problems() (all string) {
	r.t.Helper()
	found := r.Examine()
	if len(found) != 1 {
		r.t.Fatalf("found %+v", found)
	}
	for _, p := range found[0].Problems {
		all += fmt.Sprintf("%s: %s\n", p.Effect, p.Cause)
	}
	return all
}
