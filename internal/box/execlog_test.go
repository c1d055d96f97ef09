package box

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/signing"
	"cordon/internal/testenv"
)

func init() { testenv.Seed(100) }

func TestAllowanceBoundsWhatIsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const burst = 100_000
		a, start := newAllowance(burst), time.Unix(1e9, 0)
		now, written := start, 0
		for _, size := range rapid.SliceOfN(rapid.IntRange(1, 50_000), 1, 100).Draw(t, "sizes") {
			now = now.Add(time.Duration(rapid.IntRange(0, 5000).Draw(t, "pause")) * time.Millisecond)
			if a.take(size, now) {
				written, a.omitted = written+size, 0
			}
			if most := burst + now.Sub(start).Seconds()*refillPerSecond; float64(written) > most+1 {
				t.Fatalf("%d bytes, of %.0f", written, most)
			}
		}
		if !a.take(50_000, now.Add(time.Minute)) {
			t.Fatal("it does not recover")
		}
	})
}

func TestAFloodOfProgramsIsCountedAndHidesNoRefusal(t *testing.T) {
	dir := t.TempDir()
	log, err := journal.Open(dir, signing.Config{Own: t.TempDir() + "/key"})
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	var notes []string
	l := &liveBox{
		Box: &Box{Policy: new(policy.Policy), Notify: func(line string) { notes = append(notes, line) }},
		log: func() (*journal.Log, error) { return log, nil },
	}
	x := &execGuard{liveBox: l, runs: map[string]*runPrograms{}}
	p := x.begin("run")
	p.started = newAllowance(50_000)
	const flood = 1000
	for range flood {
		_ = x.recordExec(p, journal.Exec{Path: "a", Argv: []string{strings.Repeat("\xff", 1000)}})
	}
	_ = x.recordExec(p, journal.Exec{Path: "b", Refused: "no"})
	x.finish("run")

	var accounted, size int
	var refused []string
	for r, err := range journal.Read(dir) {
		if err != nil {
			t.Fatal(err)
		}
		if e, ok := r.Event.(journal.Exec); ok && e.Refused != "" {
			refused = append(refused, e.Path)
		} else if ok {
			accounted, size = accounted+max(e.Omitted, 1), size+len(r.Line)
		}
	}
	if accounted != flood || size > flood*1000/2 || len(notes) != 1 || !slices.Equal(refused, []string{"b"}) {
		t.Errorf("%d programs in %d bytes, refusals %q, notes %q", accounted, size, refused, notes)
	}
}
