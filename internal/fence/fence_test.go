package fence

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/change"
	"cordon/internal/testenv"
)

func init() { testenv.Seed(60) }

func project(t *testing.T) Config {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return Config{Root: root, Held: change.HeldReasons(nil)}
}

func write(path, content string) {
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	_ = os.WriteFile(path, []byte(content), 0o644)
}

func fixed(t rapid.TB, f *Fence) []string {
	survey, err := f.Survey()
	if err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(maps.Keys(survey.Fixed))
}

func TestWatchingFindsWhatAWalkWould(t *testing.T) {
	c := project(t)
	top := c.Root
	names := rapid.SampledFrom([]string{"a", "b", "out", "node_modules", ".envrc", ".vscode", ".cargo", "config", ".github", "workflows"})
	rapid.Check(t, func(t *rapid.T) {
		c.Root, _ = os.MkdirTemp(top, "")
		write(c.Root+"/.gitignore", "out\n.cargo\n")
		path := func() string { return c.Root + "/" + strings.Join(rapid.SliceOfN(names, 1, 3).Draw(t, "path"), "/") }
		watching := New(c)
		defer watching.Close()
		for range 8 {
			switch rapid.IntRange(0, 4).Draw(t, "step") {
			case 0:
				_ = os.RemoveAll(path())
			case 1:
				_ = os.Rename(path(), path())
			case 2:
				fixed(t, watching)
			default:
				write(path(), "")
			}
		}
		walking := New(c)
		defer walking.Close()
		if got, want := fixed(t, watching), fixed(t, walking); !slices.Equal(got, want) {
			t.Fatalf("watching found %q, and a walk %q", got, want)
		}
	})
}

func TestADirectoryThatIsNoLongerIgnoredIsSearched(t *testing.T) {
	c := project(t)
	write(c.Root+"/.gitignore", "out\n")
	write(c.Root+"/out/deep/.envrc", "")
	f := New(c)
	defer f.Close()
	if got := fixed(t, f); len(got) != 0 {
		t.Fatal(got)
	}
	write(c.Root+"/.gitignore", "")
	if got := fixed(t, f); !slices.Equal(got, []string{c.Root + "/out/deep/.envrc"}) {
		t.Fatal(got)
	}
}

func TestLinksOutOfTheProjectOrUpItFixOnlyThemselves(t *testing.T) {
	c := project(t)
	var want []string
	for name, target := range map[string]string{".envrc": t.TempDir(), ".vscode": ".", ".idea": ".idea", ".npmrc": "missing"} {
		if err := os.Symlink(target, c.Root+"/"+name); err != nil {
			t.Fatal(err)
		}
		want = append(want, c.Root+"/"+name)
	}
	f := New(c)
	defer f.Close()
	if slices.Sort(want); !slices.Equal(fixed(t, f), want) {
		t.Fatal(fixed(t, f))
	}
}

func TestTooManyPathsAreRefused(t *testing.T) {
	c := project(t)
	for i := range MostPaths + 1 {
		write(fmt.Sprintf("%s/%d.code-workspace", c.Root, i), "")
	}
	f := New(c)
	defer f.Close()
	if _, err := f.Survey(); err == nil || !strings.Contains(err.Error(), "4001 held paths") {
		t.Fatal(err)
	}
}
