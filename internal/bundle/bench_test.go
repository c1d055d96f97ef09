package bundle

import (
	"bytes"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/journal"
	"cordon/internal/signing"
)

func BenchmarkVerify(b *testing.B) {
	const records = 200_000
	dir := b.TempDir()
	key := filepath.Join(dir, "key")
	log, err := journal.Open(dir, signing.Config{Own: key})
	must(b, err)
	defer log.Close()
	for range records {
		must(b, log.Append("run", journal.Network{Host: "example.test", Port: 443, Allowed: true}))
	}
	var archive bytes.Buffer
	_, err = Write(&archive, Source{Dir: dir, Log: log, Patch: io.NewSectionReader(strings.NewReader(""), 0, 0)}, true)
	must(b, err)
	verify := verifier(b, key+".pub")
	b.ReportAllocs()
	for b.Loop() {
		if r, err := verify(archive.Bytes()); err != nil || r.Problem != nil {
			b.Fatal(r.Problem, err)
		}
	}
	b.ReportMetric(float64(records*b.N)/b.Elapsed().Seconds(), "records/s")
}
