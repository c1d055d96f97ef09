package bench

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"cordon/internal/testenv"
)

// BenchmarkStart runs `true` under bubblewrap and under cordon in turn, and
// reports each one's median. Root measures as an unprivileged user too.
func BenchmarkStart(b *testing.B) {
	bwrap := testenv.Program(b, "bwrap")
	for _, c := range []struct {
		name  string
		files int
		uid   int
	}{{"user", 100, 54321}, {"user/300000-files", 300_000, 54321}, {"root", 100, 0}} {
		b.Run(c.name, func(b *testing.B) {
			if c.uid == 0 && os.Geteuid() != 0 {
				testenv.Missing(b, "root")
			}
			p := newScaleProject(b)
			p.sh(fillScript("src", c.files))
			p.commit()
			var user *syscall.Credential
			if c.uid != 0 && os.Geteuid() == 0 {
				user = &syscall.Credential{Uid: uint32(c.uid), Gid: uint32(c.uid)}
				p.sh("chown -R 54321:54321 ..; chmod 755 ../..; sync")
			}
			cordon := p.dir + "/../bin/cordon"
			medians := p.race(user, [][]string{
				{
					bwrap, "--unshare-all", "--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc", "--symlink", "usr/lib", "/lib",
					"--symlink", "usr/lib64", "/lib64", "--proc", "/proc", "--dev", "/dev", "--bind", p.dir, p.dir, "/usr/bin/true",
				},
				{cordon, "run", "--", "true"},
				{cordon, "run", "--allow", "api.test", "--secret", "KEY@api.test", "--", "true"},
			})
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medians[0], "bwrap-ms")
			b.ReportMetric(medians[1], "cordon-ms")
			b.ReportMetric(medians[1]/medians[0], "ratio")
			b.ReportMetric(medians[2]/medians[0], "ratio-with-secret")
		})
	}
}

// race returns the median milliseconds of each command, from spawn to exit.
func (p *scaleProject) race(user *syscall.Credential, commands [][]string) []float64 {
	const warmUp, rounds = 5, 201
	times := make([][]float64, len(commands))
	for p.b.Loop() {
		for round := range warmUp + rounds {
			for i, argv := range commands {
				cmd := exec.Command(argv[0], argv[1:]...)
				cmd.Dir, cmd.Env, cmd.Stderr = p.dir, append(p.env, "KEY=made-up-for-the-benchmark"), os.Stderr
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
				// Both leave the kernel cleaning up, which the next must not pay for.
				time.Sleep(20 * time.Millisecond)
				start := time.Now()
				if err := cmd.Run(); err != nil {
					p.b.Fatalf("%q: %v", argv, err)
				}
				if round >= warmUp {
					times[i] = append(times[i], time.Since(start).Seconds()*1000)
				}
			}
		}
	}
	medians := make([]float64, len(commands))
	for i, ms := range times {
		slices.Sort(ms)
		medians[i] = ms[len(ms)/2]
	}
	return medians
}
