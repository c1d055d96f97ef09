package cli

import (
	"strings"
	"testing"
)

func FuzzReadUnseen(f *testing.F) {
	f.Add("a-token")
	f.Add("\x7fé\x7f\x15" + pasteStart + "a\rb" + pasteEnd)
	f.Fuzz(func(t *testing.T, keys string) {
		got, err := readUnseen(strings.NewReader(keys + "\r"))
		if err == nil && strings.ContainsAny(got, "\r\x1b\x03") {
			t.Fatalf("a key is left in %q", got)
		}
		if plain := !strings.ContainsFunc(keys, func(r rune) bool { return r < ' ' || r == 0x7f }); plain && (got != keys || err != nil) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
