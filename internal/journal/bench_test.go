package journal

import (
	"errors"
	"fmt"
	"testing"
)

func (f fixture) fill(records int) {
	l := f.open()
	for range records {
		f.must(l.Append("0123456789ab", Network{Host: "registry.example.test", Port: 443, Allowed: true, Address: "192.0.2.1:443"}))
	}
	f.must(l.Close())
}

// BenchmarkRun is what the log costs each run.
func BenchmarkRun(b *testing.B) {
	for _, records := range []int{0, 100_000} {
		b.Run(fmt.Sprint(records), func(b *testing.B) {
			f := newFixture(b)
			f.fill(records)
			for b.Loop() {
				l := f.open()
				f.must(errors.Join(l.Append("a", Start{Argv: []string{"true"}}), l.Append("a", Exit{}), l.Close()))
			}
		})
	}
}

func BenchmarkVerify(b *testing.B) {
	const records = 1_000_000
	f := newFixture(b)
	f.fill(records)
	b.ReportAllocs()
	for b.Loop() {
		f.intact()
	}
	b.ReportMetric(float64(b.N*records)/b.Elapsed().Seconds(), "records/s")
}
