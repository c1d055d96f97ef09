package git

import (
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"cordon/internal/git/gittest"
)

func TestIgnoreAgreesWithGit(t *testing.T) {
	root := gittest.Home(t)
	sh(t, root, "git init -q; mkdir -p ~/.config/git")
	r := discover(t, root)
	dirs := []string{""}
	var paths []string
	for i := 0; i < len(dirs); i++ {
		for _, name := range []string{"a", "b", "ab", "B", "a.o", "a ", "!a", "#a", "*", "[a]", "-", "1", "é"} {
			p := path.Join(dirs[i], name)
			if paths = append(paths, p); (name == "a" || name == "ab") && strings.Count(p, "/") < 3 {
				dirs = append(dirs, p)
				_ = os.Mkdir(root+"/"+p, 0o700)
			}
		}
	}
	write := func(path, content string) []byte {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return []byte(content)
	}
	write(root+"/.git/paths", "./"+strings.Join(paths, "\x00./")+"\x00")
	pieces := strings.Split(`a|a|a|b|ab|B|/|/|/|*|*|?|/**/|/**|.o|!|#| |\ |\|\*|\!|[ab]|[!a]|[^b]|[a-c]|[]a]|[a-]|[|]|[/a]|[[:digit:]]|[[:upper:]-]|[[:no:]]|[[:a]|[\]a]|é`, "|")
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	file := func() string {
		text := pick("", "", "\ufeff")
		for range random.IntN(4) {
			line := pick("", "", "", "!", "**/")
			for range 1 + random.IntN(4) {
				// Before 2.52, git reads "a**/" as if a slash stood before the stars.
				if piece := pick(pieces...); piece != "*" || !strings.HasSuffix(line, "*") {
					line += piece
				}
			}
			text += line + pick("\n", "\n", "\r\n")
		}
		return text
	}
	ignored := 0
	for range 300 {
		files := []string{file(), file(), file(), file(), file()}
		write(os.Getenv("HOME")+"/.config/git/ignore", files[0])
		write(root+"/.git/info/exclude", files[1])
		ig := Excludes(r)
		for i, dir := range []string{"", "a", "a/ab"} {
			ig = ig.Push(dir, write(path.Join(root, dir, ".gitignore"), files[2+i]))
		}
		want := strings.Split(sh(t, root, "git check-ignore -z --stdin < .git/paths || test $? = 1"), "\x00")
		ignored += len(want) - 1
		for _, p := range paths {
			if got := ig.Covers(p, slices.Contains(dirs, p)); got != slices.Contains(want, "./"+p) {
				t.Fatalf("%q: got %v with %q", p, got, files)
			}
		}
	}
	if ignored < 1000 {
		t.Errorf("only %d paths were ignored", ignored)
	}
}

func TestIgnoreCase(t *testing.T) {
	root := gittest.Home(t)
	sh(t, root, "git init -q; echo 'Build[a-c]' > .git/info/exclude")
	r := discover(t, root)
	before := Excludes(r).Match("bUILDB", true)
	sh(t, root, "git config core.ignoreCase true")
	if before || !Excludes(r).Push("", []byte("x")).Match("bUILDB", true) || !Patterns([]string{"#x"}, true).Match("a/#X", false) {
		t.Error("case is folded wrongly")
	}
}

// A matcher that backtracks would not finish these.
func TestPatternsThatInviteBacktracking(t *testing.T) {
	ig := Patterns([]string{strings.Repeat("*a", 100) + "*b*", strings.Repeat("**/a/", 100) + "b"}, false)
	for _, p := range []string{strings.Repeat("a", 250), strings.Repeat("a/", 1000) + "a"} {
		if ig.Match(p, false) || !ig.Match(p[:len(p)-1]+"b", false) {
			t.Errorf("wrong answer for %.20s", p)
		}
	}
}

func FuzzIgnore(f *testing.F) {
	f.Add("**/[[:alpha:]a-z]*\\ \n!b/", "a/b")
	f.Fuzz(func(t *testing.T, file, path string) {
		if (*Ignore)(nil).Push("", []byte(file+"\n!*")).Covers(path, true) {
			t.Error("the last rule does not win")
		}
		(*Ignore)(nil).Push("", []byte(file)).Covers(path, true)
	})
}
