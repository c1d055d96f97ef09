package inputs

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
	"cordon/internal/testenv"
)

func init() { testenv.Seed(100) }

func tree(t testing.TB, files ...string) (string, *fsx.Dir) {
	root := t.TempDir()
	for _, name := range files {
		must(t, os.MkdirAll(filepath.Dir(root+"/"+name), 0o755))
		must(t, os.WriteFile(root+"/"+name, []byte(name), 0o644))
	}
	top, err := fsx.Open(root)
	must(t, err)
	t.Cleanup(top.Close)
	return root, top
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func paths(files []File) (list []string) {
	for _, f := range files {
		list = append(list, f.Path)
	}
	return list
}

// names is the plain reading of a pattern: it names a path or a directory above it.
func names(pattern, name []string) bool {
	switch {
	case len(pattern) == 0:
		return true
	case len(name) == 0:
		return false
	case pattern[0] == "**":
		return len(pattern) == 1 || names(pattern[1:], name) || names(pattern, name[1:])
	}
	ok, _ := path.Match(pattern[0], name[0])
	return ok && names(pattern[1:], name[1:])
}

func TestFindAgreesWithAPlainReading(t *testing.T) {
	files := []string{"a/a/a", "a/a/b", "a/ab", "a/b/a/b", "ab", "b/a", "b/b/ab"}
	_, top := tree(t, files...)
	pattern := rapid.Custom(func(t *rapid.T) string {
		parts := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "ab", "*", "a*", "?", "**"}), 1, 4).Draw(t, "names")
		return rapid.SampledFrom([]string{"", "", "!"}).Draw(t, "sign") + strings.Join(parts, "/")
	})
	rapid.Check(t, func(t *rapid.T) {
		patterns := rapid.SliceOfN(pattern, 1, 3).Draw(t, "patterns")
		want := slices.DeleteFunc(slices.Clone(files), func(file string) bool {
			in, out := false, false
			for _, p := range patterns {
				p, negated := strings.CutPrefix(p, "!")
				if names(strings.Split(p, "/"), strings.Split(file, "/")) {
					in, out = in || !negated, out || negated
				}
			}
			return !in || out
		})
		if got, err := Find(top, patterns); err != nil || !slices.Equal(paths(got), want) {
			t.Fatalf("got %q, %v; want %q", paths(got), err, want)
		}
	})
}

func TestFindInAHostileTree(t *testing.T) {
	root, top := tree(t, "real/file", ".git/file", "odd[*]")
	must(t, os.Symlink("real", root+"/link"))
	must(t, unix.Mkfifo(root+"/fifo", 0o600))
	for pattern, want := range map[string][]string{
		"link/file": {"link"}, "**/file": {"real/file"}, ".git/file": {".git/file"}, "fifo": {"fifo"}, Literal("odd[*]"): {"odd[*]"}, "real/": {"real/file"},
	} {
		if got, err := Find(top, []string{pattern}); err != nil || !slices.Equal(paths(got), want) || got[0].Link != (want[0] == "link") {
			t.Errorf("%s: got %+v, %v", pattern, got, err)
		}
	}
	must(t, os.Truncate(root+"/real/file", maxBytes+1))
	must(t, os.MkdirAll(root+strings.Repeat("/d", maxDepth+2), 0o755))
	for _, pattern := range []string{"real", "d"} {
		if _, err := Find(top, []string{pattern}); err == nil || !strings.Contains(err.Error(), "over the limit") {
			t.Errorf("%s: got %v", pattern, err)
		}
	}
}

func TestDigestFollowsContentNameAndMode(t *testing.T) {
	root, top := tree(t, "a")
	seen := map[string]bool{}
	for i, edit := range []func() error{
		func() error { return nil },
		func() error { return os.WriteFile(root+"/a", []byte("b"), 0) },
		func() error { return os.Chmod(root+"/a", 0o755) },
		func() error { return os.Rename(root+"/a", root+"/b") },
		func() error { return os.Remove(root + "/b") },
	} {
		must(t, edit())
		files, err := Find(top, []string{"."})
		if must(t, err); seen[Digest(files)] {
			t.Errorf("edit %d left the digest as it was", i)
		}
		seen[Digest(files)] = true
	}
}

func FuzzPatternsStayInTheTree(f *testing.F) {
	root, _ := tree(f, "outside", "top/inside")
	top, err := fsx.Open(root + "/top")
	must(f, err)
	for _, seed := range []string{"*", "../outside", `\.\./outside`, "/etc", "!", "**/[", "./in?ide"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		found, err := Find(top, []string{pattern})
		if Check(pattern) != nil && err == nil || len(found) > 0 && !slices.Equal(paths(found), []string{"inside"}) {
			t.Fatalf("got %+v, %v", found, err)
		}
	})
}
