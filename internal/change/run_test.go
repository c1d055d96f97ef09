package change

import (
	"slices"
	"strings"
	"testing"
)

func FuzzParsePlain(f *testing.F) {
	f.Add(plainHeader("run", 12) + plainItems("a\nb", "c"))
	f.Add("cordon-run 2 0\n")
	f.Add("cordon-run 1 0\ncut sh")
	f.Fuzz(func(t *testing.T, data string) {
		number, items, err := parsePlain(data, "f", "run")
		if strings.HasPrefix(data, "cordon-run 2 0\n") && err == nil {
			t.Fatal("a newer version was accepted")
		}
		again, same, err := parsePlain(plainHeader("run", number)+plainItems(items...), "f", "run")
		if err != nil || again != number || !slices.Equal(same, items) {
			t.Errorf("%d %q reads back as %d %q, %v", number, items, again, same, err)
		}
	})
}

func BenchmarkEmptyRun(b *testing.B) {
	s, err := Open(Config{Dir: b.TempDir(), Project: b.TempDir()})
	for err == nil && b.Loop() {
		var r *Run
		if r, err = s.Begin(nil); err == nil {
			_, err = r.End()
		}
	}
	if err != nil {
		b.Fatal(err)
	}
}
