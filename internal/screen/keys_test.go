package screen

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestKeys(t *testing.T) {
	keys, rest := parseKeys("y\x1b[A\x1bOB\x1b[?1;2$y\x1b]11;rgb:aa/aa/aa\x1b\\\x1bay\r\x1b[6")
	if !slices.Equal(keys, []string{"y", "up", "down", "y", "enter"}) || rest != "\x1b[6" {
		t.Fatalf("%q, %q", keys, rest)
	}
}

func FuzzKeys(f *testing.F) {
	f.Add("y\x1b[5~\x1b]x\a\x1b[")
	f.Fuzz(func(t *testing.T, input string) {
		keys, rest := parseKeys(input)
		if !strings.HasSuffix(input, rest) || utf8.FullRuneInString(rest) && rest[0] != '\x1b' || slices.Contains(keys, "") {
			t.Fatalf("%q: %q, %q", input, keys, rest)
		}
	})
}

func TestACharacterMayComeInPieces(t *testing.T) {
	keys, rest := parseKeys("é\x7f\xff\u202e\xe6\x97")
	if !slices.Equal(keys, []string{"é", "backspace"}) || rest != "\xe6\x97" {
		t.Fatalf("%q, %q", keys, rest)
	}
}
