package merge

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

// text makes a line of each letter.
func text(letters string) (b []byte) {
	for _, c := range []byte(letters) {
		b = append(b, c, '\n')
	}
	return b
}

func TestMerge(t *testing.T) {
	const conflict = "!"
	for _, c := range [][4]string{
		{"abc", "Abc", "abC", "AbC"},
		{"abc", "Abc", "aBc", conflict},
		{"abc", "Abc", "Xbc", conflict},
		{"abcde", "AbcdE", "AbCde", "AbCdE"},
		{"abc", "abcd", "abce", conflict},
		{"abc", "xabc", "abcy", "xabcy"},
		{"abcde", "ae", "abCde", conflict},
		{"", "a", "b", conflict},
		// The same line added to a run of equal ones must not be added twice.
		{"paaaq", "Paaaaq", "paaaaQ", conflict},
	} {
		got, ok := Merge(text(c[0]), text(c[1]), text(c[2]))
		if ok != (c[3] != conflict) || ok && !bytes.Equal(got, text(c[3])) {
			t.Errorf("%v: %q, %v", c, got, ok)
		}
	}
}

func TestAgreesWithGit(t *testing.T) {
	git, dir := testenv.Program(t, "git"), t.TempDir()
	random := rand.New(rand.NewPCG(1, 2))
	clean := 0
	for range 150 {
		var sides [3][]byte // ours, base, theirs
		for line := range 20 {
			for i := range sides {
				switch roll := random.IntN(45); {
				case i == 1 || roll > 2:
					sides[i] = fmt.Appendf(sides[i], "%d\n", line)
				case roll == 1:
					sides[i] = fmt.Appendf(sides[i], "new %d %d\n", line, random.IntN(2))
				case roll == 2:
					sides[i] = fmt.Appendf(sides[i], "%d\nafter %[1]d\n", line)
				}
			}
		}
		cmd := exec.Command(git, "merge-file", "-p", "--diff3", "0", "1", "2")
		cmd.Dir = dir
		for i, side := range sides {
			if err := os.WriteFile(fmt.Sprint(dir, "/", i), side, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		want, err := cmd.Output()
		got, ok := Merge(sides[1], sides[0], sides[2])
		if ok != (err == nil) || ok && !bytes.Equal(got, want) {
			t.Fatalf("%q: got %q, %v; git gives %q, %v", sides, got, ok, want, err)
		}
		if ok {
			clean++
		}
	}
	if clean < 30 || clean > 140 {
		t.Errorf("%d clean merges: the cases are too one-sided to show much", clean)
	}
}

func FuzzMerge(f *testing.F) {
	f.Add("abcde", "Abcde", "abcdE")
	f.Add("aabaa", "aaabaa", "aabaaa")
	f.Fuzz(func(t *testing.T, base, ours, theirs string) {
		got, ok := Merge(text(base), text(ours), text(theirs))
		back, backOK := Merge(text(base), text(theirs), text(ours))
		if ok != backOK || !bytes.Equal(got, back) {
			t.Fatalf("the order of the sides matters: %q, %q", got, back)
		}
		for _, c := range []byte(ours + theirs) {
			if ok && strings.IndexByte(base, c) < 0 && bytes.IndexByte(got, c) < 0 {
				t.Fatalf("the new line %q is lost from %q", c, got)
			}
		}
	})
}
