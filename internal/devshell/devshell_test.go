package devshell

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const printed = `{"bashFunctions": {"f": "x"}, "variables": {
	"PATH": {"type": "exported", "value": "/nix/store/a/bin:.::/path-not-set"}, "CC": {"type": "exported", "value": "gcc"},
	"HOME": {"type": "exported", "value": "/homeless-shelter"}, "IFS": {"type": "var", "value": " "}, "list": {"type": "array", "value": ["a"]}}}`

func TestOnlyTheShellsOwnExportsAreKept(t *testing.T) {
	shell, err := parse([]byte(printed))
	if err != nil || !slices.Equal(shell.Path, []string{"/nix/store/a/bin"}) || !maps.Equal(shell.Env, map[string]string{"CC": "gcc"}) {
		t.Fatal(shell, err)
	}
	for _, bad := range []string{"", "{}", "declare -x A=1", strings.Replace(printed, `"CC"`, `"C=C"`, 1), strings.Replace(printed, "gcc", strings.Repeat("x", 128<<10), 1)} {
		if _, err := parse([]byte(bad)); err == nil {
			t.Errorf("%.60q was taken", bad)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(printed))
	f.Fuzz(func(t *testing.T, data []byte) {
		shell, err := parse(data)
		if err != nil {
			return
		}
		for name, value := range shell.Env {
			if strings.Contains(name, "=") || strings.Contains(name+value, "\x00") || name == "PATH" {
				t.Errorf("%q=%q", name, value)
			}
		}
	})
}

func TestTheFirstFormatIsStillRead(t *testing.T) {
	store := Store("testdata/v1")
	trusted, err := store.Trusted()
	if err != nil || trusted.Name != "default" || trusted.Files["caf\xe9.nix"] == "" {
		t.Fatal(trusted, err)
	}
	if shell := store.Cached(trusted, "/nix/store"); shell == nil || shell.Env["CC"] != "gcc" || store.Cached(trusted, "/other") != nil {
		t.Fatal(shell, trusted.key("/nix/store"))
	}
	for content, want := range map[string]string{`{"version": 2}`: "newer cordon", `{`: "damaged"} {
		store := Store(t.TempDir())
		if err := os.WriteFile(store.file("trust.json"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := store.Trusted(); got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, %v", content, got, err)
		}
	}
}

func TestAnEditAfterTheCheckNeverReachesNix(t *testing.T) {
	project, store := t.TempDir(), Store(t.TempDir())
	flake := filepath.Join(project, Flake)
	if err := os.WriteFile(flake, []byte("trusted"), 0o600); err != nil {
		t.Fatal(err)
	}
	trusted, err := Describe(project, "default", nil)
	if err != nil {
		t.Fatal(err)
	}
	ran := errors.New("nix ran")
	for _, content := range []string{"trusted", "edited"} {
		if err := os.WriteFile(flake, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := store.Build(t.Context(), trusted, project, "/nix/store", func(string) ([]byte, error) { return nil, ran })
		if err == nil || errors.Is(err, ran) != (content == "trusted") {
			t.Errorf("%s: %v", content, err)
		}
	}
}
