// The race detector makes sync.Pool drop what it is given, which allocates.
//go:build !race

package journal

import (
	"bytes"
	"runtime"
	"testing"
	"time"

	"cordon/internal/signing"
)

func TestVerifyingTakesConstantMemory(t *testing.T) {
	key := vectorKey(t)
	allocated := func(records int) uint64 {
		var log []byte
		var head Head
		for e := Event(Header{Version, "id"}); head.Records < int64(records); e = (Exit{}) {
			line, _ := encode(head, time.Time{}, "r", e)
			head, log = head.after(line), append(append(log, line...), '\n')
		}
		s, _ := makeSeal(key, "id", head, time.Time{})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		report, err := VerifyStream(bytes.NewReader(log), bytes.NewReader(s.file), signing.Keys(key.Public))
		if runtime.ReadMemStats(&after); err != nil || report.Problem != nil {
			t.Fatal(report.Problem, err)
		}
		return after.TotalAlloc - before.TotalAlloc
	}
	// The slack is less than 8 bytes a record.
	if few, many := allocated(10), allocated(40_000); many > few+256<<10 {
		t.Fatalf("%d bytes for a short log, and %d for a long one", few, many)
	}
}
