//go:build linux

package bench

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/internal/testenv"
)

// BenchmarkExec runs each job in turn under cordon and under a copy whose filter
// lets exec calls through. It reports the median of the pairs' ratios and
// differences, in wall time and in the CPU time of supervisor, guest and job.
func BenchmarkExec(b *testing.B) {
	const loop = "i=0; while [ $i -lt 200 ]; do %s; i=$((i+1)); done"
	// A supervisor does not wait for its guest, whose time includes the job's.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		b.Fatal(err)
	}
	defer unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) //nolint:errcheck // it has just worked
	p := newScaleProject(b)
	p.buildUnrecorded(p.dir + "/../bin/unrecorded")
	p.sh("cp /bin/true git; " + smallCProject)
	for _, c := range []struct {
		name, job     string
		execs, rounds int
	}{
		{"start", "true", 0, 101},
		{"loop", fmt.Sprintf("sh -c '"+loop+"'", "/bin/true some short arguments"), 200, 11},
		{"loop-watched", fmt.Sprintf("sh -c '"+loop+"'", "./git status"), 200, 11},
		{"make", "make -s -B -j2", 0, 11},
	} {
		b.Run(c.name, func(b *testing.B) {
			if p.b = b; c.name == "make" {
				testenv.Program(b, "make")
				testenv.Program(b, "cc")
			}
			var wall, cpu, extraWall, extraCPU []float64
			for b.Loop() {
				for round := range c.rounds {
					var costs [2]cost
					for i := range costs {
						which := (i + round) % 2 // neither always goes first
						costs[which] = p.sh("exec " + []string{"cordon", "unrecorded"}[which] + " run -q --workspace direct -- " + c.job)
						costs[which].cpuMS += reapOrphans()
					}
					on, off := costs[0], costs[1]
					wall, cpu = append(wall, on.ms/off.ms), append(cpu, on.cpuMS/off.cpuMS)
					extraWall, extraCPU = append(extraWall, on.ms-off.ms), append(extraCPU, on.cpuMS-off.cpuMS)
				}
			}
			median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(wall), "wall-ratio")
			b.ReportMetric(median(cpu), "cpu-ratio")
			b.ReportMetric(median(extraWall)*1000/float64(max(c.execs, 1)), "extra-wall-µs")
			b.ReportMetric(median(extraCPU)*1000/float64(max(c.execs, 1)), "extra-cpu-µs")
		})
	}
}

// reapOrphans returns the milliseconds of CPU time that they took.
func reapOrphans() (ms float64) {
	for {
		var usage unix.Rusage
		if _, err := unix.Wait4(-1, nil, 0, &usage); errors.Is(err, unix.ECHILD) {
			return ms
		}
		ms += float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
	}
}

// smallCProject has tiny files, which is the worst case: the most programs for
// the least work.
const smallCProject = `for i in $(seq 20); do printf '#include <stdio.h>\nint f%s(int n) { return printf("%%d", n); }\n' $i > f$i.c; done
	echo 'int main(void) { return 0; }' > main.c
	printf 'CFLAGS = -O2\nmain: $(patsubst %%.c,%%.o,$(wildcard *.c))\n' > Makefile`

// buildUnrecorded builds cordon with one line changed, so that the product needs
// no switch.
func (p *scaleProject) buildUnrecorded(to string) {
	name, _ := filepath.Abs("../internal/guest/seccomp_linux.go")
	source, err := os.ReadFile(name)
	changed := bytes.Replace(source, []byte("append(execCalls(), "), []byte("append([]uint32{}, "), 1)
	if err != nil || bytes.Equal(source, changed) {
		p.b.Fatalf("%s does not name the exec calls as it did: %v", name, err)
	}
	dir := p.b.TempDir()
	for file, content := range map[string][]byte{"/filter.go": changed, "/overlay": fmt.Appendf(nil, `{"Replace": {%q: %q}}`, name, dir+"/filter.go")} {
		if err := os.WriteFile(dir+file, content, 0o644); err != nil {
			p.b.Fatal(err)
		}
	}
	build := exec.Command("go", "build", "-overlay", dir+"/overlay", "-o", to, "cordon/cmd/cordon")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		p.b.Fatalf("%v: %s", err, out)
	}
}
