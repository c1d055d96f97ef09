package bench

import (
	"testing"

	"cordon/internal/testenv"
)

// BenchmarkWarm runs `true` under bubblewrap, in a warm box and in a cold one in
// turn, and reports each one's median.
func BenchmarkWarm(b *testing.B) {
	bwrap := testenv.Program(b, "bwrap")
	p := newScaleProject(b)
	p.sh(fillScript("src", 100))
	p.commit()
	cordon := p.dir + "/../bin/cordon"
	p.sh(cordon + " up -q")
	b.Cleanup(func() { p.sh(cordon + " down") })
	medians := p.race(nil, [][]string{
		{
			bwrap, "--unshare-all", "--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc", "--symlink", "usr/lib", "/lib",
			"--symlink", "usr/lib64", "/lib64", "--proc", "/proc", "--dev", "/dev", "--bind", p.dir, p.dir, "/usr/bin/true",
		},
		{cordon, "run", "--", "true"},
		{cordon, "run", "-b", "cold", "--", "true"},
		{cordon, "help", "down"},
	})
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medians[0], "bwrap-ms")
	b.ReportMetric(medians[1], "warm-ms")
	b.ReportMetric(medians[2], "cold-ms")
	b.ReportMetric(medians[3], "help-ms")
	b.ReportMetric(medians[1]/medians[0], "ratio")
}
