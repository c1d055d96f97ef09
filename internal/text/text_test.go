package text

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/testenv"
)

func init() { testenv.Seed(40) }

func TestEscape(t *testing.T) {
	for in, want := range map[string]string{
		"naïve 名 a b": "naïve 名 a b", "\x1b[2J\r\n": `\x1b[2J\r\n`, "a\u202eb\u009b": `a\u202eb\u009b`, "\xff": `\xff`,
	} {
		if got := Escape(in); got != want {
			t.Errorf("%q: %s", in, got)
		}
	}
	if got := EscapeLines("a\n\tb\r"); got != "a\n\tb\\r" {
		t.Errorf("%q", got)
	}
}

func TestAShellReadsQuotedWordsBack(t *testing.T) {
	bash := testenv.Program(t, "bash")
	word := rapid.OneOf(
		rapid.StringOf(rapid.RuneFrom([]rune("a '\"\\$`*~#!;\né"))),
		rapid.Map(rapid.SliceOf(rapid.ByteMin(1)), func(b []byte) string { return string(b) }),
	)
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(word, 1, 8).Draw(t, "words")
		line := Shell(words...)
		out, err := exec.Command(bash, "-c", `printf '%s\0' `+line).Output()
		if err != nil || string(out) != strings.Join(words, "\x00")+"\x00" || Escape(line) != line {
			t.Fatalf("%s gave %q, %v", line, out, err)
		}
	})
}

func TestNumbers(t *testing.T) {
	if got := strings.Join([]string{Count(1, "box"), Count(2, "box"), Count(0, "file"), Size(512), Size(1536 << 10), Size(2 << 30)}, ", "); got != "1 box, 2 boxes, 0 files, 512, 1.5M, 2G" {
		t.Fatal(got)
	}
}

func TestCountSpellsGitsNouns(t *testing.T) {
	if got := Count(2, "branch") + ", " + Count(3, "stash") + ", " + Count(2, "path"); got != "2 branches, 3 stashes, 2 paths" {
		t.Fatal(got)
	}
}
