package output

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"cordon/internal/journal"
	"cordon/internal/secret"
	"cordon/internal/testenv"
)

func init() { testenv.Seed(100) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func knowing(value string) Redactor {
	v := secret.NewVault(nil)
	v.Know(value)
	return v.Redacting
}

func TestCaptureHoldsTheLastBytes(t *testing.T) {
	var all []byte
	for i := 0; len(all) < 3*window; i++ {
		all = fmt.Appendf(all, "%d,", i)
	}
	rapid.Check(t, func(t *rapid.T) {
		var c Capture
		total := 0
		for _, n := range rapid.SliceOfN(rapid.SampledFrom([]int{1, 4093, window - 1, window, window + 1}), 1, 5).Draw(t, "writes") {
			n = min(n, len(all)-total)
			c.Add(Stderr, all[total:total+n])
			total += n
		}
		if raw := c.Raw(); len(raw) != 1 || raw[0].Total != int64(total) || raw[0].Data != string(all[max(0, total-window):total]) {
			t.Fatal("it holds something else")
		}
	})
}

func TestNoPartOfASecretSurvivesACut(t *testing.T) {
	const value = "QWERTYUIOPASDFGHJKLZXCVBNM"
	for _, edge := range []int{Limit, window} {
		for split := 0; split <= len(value); split += 13 {
			for _, filler := range []string{".", "\n", value} {
				var c Capture
				c.Add(Stdout, []byte(strings.Repeat("\n", 100)+value[:7]))
				c.Add(Stderr, []byte("in between"))
				c.Add(Stdout, []byte(value[7:]+strings.Repeat(filler, (edge-split)/len(filler))+strings.Repeat(".", (edge-split)%len(filler))))
				data, cut := redact(c.Raw()[0], knowing(value))
				if bytes.ContainsAny(data, value) || len(data) == 0 || len(data) > Limit || !cut {
					t.Fatalf("edge %d, split %d, filler %q: cut %v, %d bytes, %.60q", edge, split, filler, cut, len(data), data)
				}
			}
		}
	}
}

func TestSilenceCostsNothing(t *testing.T) {
	dir, c := t.TempDir(), new(Capture)
	allocations := testing.AllocsPerRun(5, func() {
		if kept, err := Keep(dir, "run", c.Raw(), nil); err != nil || kept != (journal.Output{}) {
			t.Error(kept, err)
		}
	})
	if entries, _ := os.ReadDir(dir); len(entries) > 0 || allocations > 1 {
		t.Error(entries, allocations)
	}
}

func states(t *testing.T, dir, run string, logged journal.Output) (all []State) {
	t.Helper()
	kept, err := Load(dir, run, logged)
	must(t, err)
	for _, k := range kept {
		if all = append(all, k.State); (k.Data != nil) != (k.State == Intact) {
			t.Errorf("%s, with the data %q", k.State, k.Data)
		}
	}
	return all
}

func TestPrunedIsNotMissingOrAltered(t *testing.T) {
	dir := t.TempDir()
	logged, err := Keep(dir, "r", []Raw{{Terminal, 1, "a"}, {Stdout, 1, "b"}, {Stderr, 1, "c"}}, knowing(""))
	must(t, err)
	want := func(want ...State) {
		t.Helper()
		if got := states(t, dir, "r", logged); !slices.Equal(got, want) {
			t.Fatal(got)
		}
	}
	path := filepath.Join(dir, Folder, "r.")
	must(t, os.Chtimes(path+"terminal", time.Time{}, time.Now().Add(-2*time.Hour)))
	if n, err := Prune(dir, time.Hour, true); n != 1 || err != nil {
		t.Fatal(n, err)
	}
	want(Intact, Intact, Intact)
	_, err = Prune(dir, time.Hour, false)
	must(t, err)
	must(t, os.Remove(path+"stdout"))
	must(t, os.WriteFile(path+"stderr", []byte("C"), 0o600))
	want(Pruned, Missing, Altered)
}

func TestVersion1Opens(t *testing.T) {
	tail := journal.Tail{Bytes: 6, SHA256: sha256.Sum256([]byte("hello\n"))}
	if got := states(t, "testdata/v1", "sample", journal.Output{Stdout: tail, Stderr: tail}); !slices.Equal(got, []State{Intact, Pruned}) {
		t.Error(got)
	}
	if got := states(t, "testdata/v1", "../output/sample", journal.Output{Stdout: tail}); got[0] != Missing {
		t.Error("a run's id was taken for a path")
	}
}

func BenchmarkCapture(b *testing.B) {
	var c Capture
	chunk := make([]byte, 32<<10)
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		c.Add(Stdout, chunk)
	}
}

func BenchmarkRedactAFullWindow(b *testing.B) {
	raw, redacting := Raw{Stdout, 1 << 30, strings.Repeat("ok  some/package\t0.01s\n", window/24)}, knowing("a-made-up-value")
	for b.Loop() {
		redact(raw, redacting)
	}
}
