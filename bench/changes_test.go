//go:build linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"cordon/internal/fsx"
	"cordon/internal/testenv"
)

// scaleProject is a scratch project with its own home, and cordon on its PATH.
type scaleProject struct {
	b   *testing.B
	dir string
	env []string
}

func newScaleProject(b *testing.B) *scaleProject {
	testenv.Program(b, "git")
	root := b.TempDir()
	b.Cleanup(func() { _ = fsx.RemoveAll(root + "/home") })
	build := exec.Command("go", "build", "-o", root+"/bin/", "cordon/cmd/cordon")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	p := &scaleProject{b, root, []string{"HOME=" + root + "/home", "PATH=" + root + "/bin:/usr/bin:/bin"}}
	p.sh("mkdir home project")
	p.dir += "/project"
	return p
}

// cost is a command's wall and CPU time, and the most memory that it held.
type cost struct {
	ms, cpuMS, mb float64
}

// sh runs a line of shell. Lines that are measured start with exec.
func (p *scaleProject) sh(script string) cost {
	p.b.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = p.dir, p.env
	start := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		p.b.Fatalf("%s: %v: %.2000s", script, err, out)
	}
	wall, state := time.Since(start), cmd.ProcessState
	cpu := state.UserTime() + state.SystemTime()
	return cost{wall.Seconds() * 1000, cpu.Seconds() * 1000, float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024}
}

// fillScript makes count small files below dir, a hundred to a directory.
func fillScript(dir string, count int) string {
	return fmt.Sprintf(`for d in $(seq %d); do mkdir -p %s/$d; for f in $(seq 100); do echo $d $f >%[2]s/$d/$f; done; done`, count/100, dir)
}

// commit ends the set-up. The pause keeps git from finding its index racy.
func (p *scaleProject) commit() {
	p.sh("sleep 1; git init -q; git add -A; git -c gc.auto=0 -c user.name=b -c user.email=b@example.test commit -qm first; sync")
}

// interleave runs the scripts in turn, and reports each one's median time. A
// script with no name is not reported.
func (p *scaleProject) interleave(steps ...[2]string) {
	times := map[string][]float64{}
	for p.b.Loop() {
		for range 11 {
			for _, step := range steps {
				times[step[0]] = append(times[step[0]], p.sh(step[1]).ms)
			}
		}
	}
	delete(times, "")
	for name, all := range times {
		slices.Sort(all)
		p.b.ReportMetric(all[len(all)/2], name+"-ms")
	}
	p.b.ReportMetric(0, "ns/op")
}

func BenchmarkTenChangesIn100000Files(b *testing.B) {
	p := newScaleProject(b)
	p.sh(fillScript("src", 100_000))
	p.commit()
	p.sh(`cordon run -q -- sh -c 'for d in $(seq 100 100 1000); do echo more >>src/$d/1; done'`)
	p.interleave(
		[2]string{"git-status", "exec git status"},
		[2]string{"status", "exec cordon status"},
		[2]string{"diff", "exec cordon diff"},
		[2]string{"apply", "exec cordon apply"},
		[2]string{"", "cordon undo; git status"},
	)
}

func BenchmarkRunWith100000IgnoredFiles(b *testing.B) {
	p := newScaleProject(b)
	p.sh("echo node_modules >.gitignore")
	p.commit()
	p.sh("cordon run -b full -- sh -c '" + fillScript("node_modules", 100_000) + "'; cordon run -b empty -- true; sync")
	p.interleave(
		[2]string{"empty", "exec cordon run -b empty -- true"},
		[2]string{"full", "exec cordon run -b full -- true"},
	)
}

// reportApply measures an apply of what is pending, and then its undo.
func (p *scaleProject) reportApply() {
	for p.b.Loop() {
		for _, command := range []string{"apply", "undo"} {
			p.sh("sync")
			c := p.sh("exec cordon " + command + " >/dev/null")
			p.b.ReportMetric(c.ms, command+"-ms")
			p.b.ReportMetric(c.cpuMS, command+"-cpu-ms")
			p.b.ReportMetric(c.mb, command+"-MB")
		}
	}
	p.b.ReportMetric(0, "ns/op")
}

func BenchmarkApplyManyFiles(b *testing.B) {
	for _, count := range []int{5_000, 50_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			p := newScaleProject(b)
			p.sh(fillScript("src", count))
			p.sh(`cordon run -q -- sh -c 'for f in src/*/*; do echo more >>$f; done'`)
			p.reportApply()
		})
	}
}

func BenchmarkApplyOneLargeFile(b *testing.B) {
	for _, size := range []string{"200M", "2G"} {
		b.Run(size, func(b *testing.B) {
			p := newScaleProject(b)
			p.sh("cordon run -q -- sh -c 'yes | head -c " + size + " >large'")
			p.reportApply()
		})
	}
}
