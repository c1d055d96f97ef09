//go:build linux

package bench

import "testing"

// BenchmarkContain runs `true` in a guarded box and in a plain warm one in turn,
// in a project of 20,000 files and 50 held paths, and reports each one's median.
func BenchmarkContain(b *testing.B) {
	p := newScaleProject(b)
	p.sh(fillScript("src", 20_000))
	p.sh("for i in $(seq 50); do mkdir -p pkg/$i; echo > pkg/$i/.npmrc; done")
	p.commit()
	cordon := p.dir + "/../bin/cordon"
	p.sh(cordon + " up -q; " + cordon + " contain true")
	b.Cleanup(func() { p.sh(cordon + " down; " + cordon + " down -b harness") })
	medians := p.race(nil, [][]string{{cordon, "contain", "true"}, {cordon, "run", "true"}})
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medians[0], "guarded-ms")
	b.ReportMetric(medians[1], "warm-ms")
}
