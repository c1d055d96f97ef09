package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The command is run on a module whose tests end in each way that a test can.
func TestEachEndIsReported(t *testing.T) {
	dir := t.TempDir()
	tool := filepath.Join(dir, "tool.exe")
	if out, err := exec.Command("go", "build", "-o", tool, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for name, content := range map[string]string{
		"go.mod": "module m\n",
		"m_test.go": `package m
import ("os"; "testing")
func TestPasses(t *testing.T) { t.Log("chatter") }
func TestSkips(t *testing.T) { t.Run("all", func(t *testing.T) { t.Log("chatter"); t.Skip("missing dependency: a teapot") }) }
func TestFails(t *testing.T) { t.Error("the cause") }
func TestDies(t *testing.T) { t.Log("last words"); os.Exit(3) }
`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		arg  string
		ok   bool
		want string
	}{
		{"-run=Passes|Skips", true, "lack of a teapot:\n  TestSkips/all\n\n1 passed, 1 skipped\n     1 lack a teapot\n"},
		{"-run=Passes|Fails", false, "the cause"},
		{"-run=Passes|Dies", false, "last words"},
		{"-run=Skips", false, "no test ran"},
	} {
		cmd := exec.Command(tool, "-vet=off", c.arg, ".")
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if (err == nil) != c.ok || !strings.Contains(string(out), c.want) || strings.Contains(string(out), "chatter") {
			t.Errorf("%s: want success %v and %q, got %v:\n%s", c.arg, c.ok, c.want, err, out)
		}
	}
}

func FuzzReport(f *testing.F) {
	f.Add(`{"Action":"output","Test":"T","Output":"  a.go:1: x\n"}` + "\n" + `{"Action":"skip","Test":"T"}` + "\n" + `{"Action":"pass"}`)
	f.Fuzz(func(t *testing.T, events string) {
		r := newReport(io.Discard)
		if err := r.read(strings.NewReader(events)); err != nil {
			t.Fatal(err)
		}
		r.summary()
		named := 0
		for _, tests := range r.skipped {
			named += len(tests)
		}
		if named != r.nSkips {
			t.Fatalf("%d skips, of which %d are named", r.nSkips, named)
		}
	})
}
