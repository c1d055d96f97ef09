package lines

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func FuzzDiff(f *testing.F) {
	f.Add("abcabba", "cbabac")
	f.Add("", "a")
	f.Add("xaaay", "yaaaax")
	f.Add(strings.Repeat("abc", 200), strings.Repeat("cab b", 200))
	f.Fuzz(func(t *testing.T, from, to string) {
		a, b := strings.Split(from, ""), strings.Split(to, "")
		var got []string
		at := 0
		for i, e := range Diff(a, b) {
			if i > 0 && e.Start <= at || e.Start == e.End && e.ReplStart == e.ReplEnd {
				t.Fatalf("edit %v is empty or touches the one before", e)
			}
			got, at = slices.Concat(got, a[at:e.Start], b[e.ReplStart:e.ReplEnd]), e.End
		}
		if got = append(got, a[at:]...); !slices.Equal(got, b) {
			t.Errorf("the edits give %q", got)
		}
	})
}

func TestManySmallEditsStaySmall(t *testing.T) {
	var a []string
	for i := range 10_000 {
		a = append(a, strconv.Itoa(i))
	}
	b := slices.Clone(a)
	for i := 0; i < len(b); i += 10 {
		b[i] = "changed"
	}
	if edits := Diff(a, b); len(edits) != 1000 {
		t.Errorf("%d edits, want 1000", len(edits))
	}
}
