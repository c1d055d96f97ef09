package shim

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/testenv"
	"cordon/internal/view"
)

func init() { testenv.Seed(40) }

func TestTheSampleIsRead(t *testing.T) {
	s, ok := read("testdata/v1")
	if want := (Target{"/usr/local/bin/cordon", "", "/data/state", ""}); !ok || s.Program != "make" || s.Target != want {
		t.Errorf("read %+v, %v", s, ok)
	}
}

func TestAScriptPassesOnAnyWordsAndPlaces(t *testing.T) {
	if _, err := os.Stat(view.BinDir); err == nil {
		testenv.Missing(t, "a host that is not itself a box")
	}
	top := t.TempDir()
	word := rapid.StringOfN(rapid.RuneFrom([]rune("a '\"\\$`\n*;#%é!")), 0, 6, -1)
	rapid.Check(t, func(t *rapid.T) {
		s := Shim{Version: version, Program: "p" + word.Draw(t, "program"), Path: top + "/shim"}
		s.Target = Target{top + "/c" + word.Draw(t, "cordon"), "b", "/" + word.Draw(t, "state"), "/" + word.Draw(t, "config")}
		args := rapid.SliceOfN(word, 0, 3).Draw(t, "args")
		_ = os.WriteFile(s.Cordon, []byte("#!/bin/sh\nprintf '%s\\0' \"$XDG_STATE_HOME\" \"$XDG_CONFIG_HOME\" \"$@\""), 0o755)
		_ = os.WriteFile(s.Path, s.script(), 0o755)
		cmd := exec.Command(s.Path, args...)
		cmd.Env = []string{"PATH=/nowhere"}
		out, err := cmd.Output()
		want := slices.Concat([]string{s.State, s.Config, "contain", "--from", "shim", "--shim", s.Path, "--project", "", "--box", "b", "--", s.Program}, args, []string{""})
		if got := strings.Split(string(out), "\x00"); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q (%v), want %q", got, err, want)
		}
		if back, _ := read(s.Path); back != s {
			t.Fatalf("read %+v back", back)
		}
	})
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	d := Dir(t.TempDir())
	mine := filepath.Join(string(d), "make")
	if err := os.WriteFile(mine, []byte("#!/bin/sh\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"make", "", "..", "a/b", "-x", "a b", "cordon", shellDir, "\x1b", "\xff", strings.Repeat("x", 300)} {
		err := d.Install(Target{}, "sh", []string{"good", name})
		if left, _ := os.ReadDir(string(d)); err == nil || len(left) != 1 {
			t.Errorf("%q: error %v, and %d files", name, err, len(left))
		}
	}
	if err := d.Install(Target{}, "sh", []string{"good", "good"}); err != nil {
		t.Fatal(err)
	}
	removed, err := d.Uninstall(nil)
	if left, _ := os.ReadDir(string(d)); err != nil || len(removed) != 2 || len(left) != 1 || left[0].Name() != "make" {
		t.Errorf("removed %v (%v), left %v", removed, err, left)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(Shim{Version: version, Program: "make"}.script())
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, ok := parse(data); ok {
			if back, ok := parse(s.script()); !ok || back != s {
				t.Errorf("%+v came back as %+v", s, back)
			}
		}
	})
}
