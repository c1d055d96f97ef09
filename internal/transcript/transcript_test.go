package transcript

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"cordon/internal/testenv"
)

func init() { testenv.Seed(100) }

// written draws a text of about this size, and writes it in pieces.
func written(t *rapid.T, size int) (string, *Buffer) {
	unit := rapid.StringOfN(rapid.RuneFrom([]rune("a\né€😀")), 1, 9, -1).Draw(t, "unit")
	all := strings.Repeat(unit, size/len(unit))
	out, piece := new(Buffer), rapid.IntRange(500, 70000).Draw(t, "piece")
	for rest := []byte(all); len(rest) > 0; rest = rest[min(piece, len(rest)):] {
		_, _ = out.Write(rest[:min(piece, len(rest))])
	}
	return all, out
}

func TestPagesAddUpToTheStream(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all, out := written(t, rapid.IntRange(0, 3*pageBytes).Draw(t, "size"))
		var got string
		for at := int64(0); at < out.Size(); {
			var page string
			page, at, _ = out.Page(at)
			got += page
		}
		if got != all {
			t.Fatalf("%d bytes came back as %d others", len(all), len(got))
		}
	})
}

func TestCutsAreCountedAndFallBetweenCharacters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all, out := written(t, keptBytes+rapid.IntRange(headBytes+50, 100000).Draw(t, "more"))
		head, rest, _ := strings.Cut(out.Ends(func(from int64) string { return fmt.Sprint(from) }), "\n[cordon: ")
		said, tail, _ := strings.Cut(rest, "]\n")
		want := fmt.Sprintf("%d of %d bytes are cut here; %d", len(all)-len(head)-len(tail), len(all), len(head))
		if said != want || !strings.HasPrefix(all, head) || !strings.HasSuffix(all, tail) || len(tail) <= tailBytes-utf8.UTFMax {
			t.Fatalf("it says %q, around %d and %d bytes", said, len(head), len(tail))
		}
		first, at, _ := out.Page(0)
		second, next, _ := out.Page(at)
		said, kept, _ := strings.Cut(second, "]\n")
		from := int(next) - len(kept)
		if first != head || said != fmt.Sprintf("[cordon: bytes %d to %d are no longer kept", at, from) || kept != all[from:next] {
			t.Fatalf("the second page says %q, and ends at %d", said, next)
		}
	})
}

func TestAnyBytesShowAsInertText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var out Buffer
		_, _ = out.Write(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		page, _, _ := out.Page(rapid.Int64Range(0, out.Size()).Draw(t, "offset"))
		if !utf8.ValidString(page) || strings.ContainsAny(page, "\x00\x1b\r") {
			t.Fatalf("the page is %q", page)
		}
	})
}
