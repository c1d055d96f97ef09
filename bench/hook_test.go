package bench

import (
	"os"
	"testing"

	"cordon/internal/testenv"
)

// BenchmarkHook starts bubblewrap and calls the hook in turn, and reports each
// one's median. A shell starts each, as it does for a harness.
func BenchmarkHook(b *testing.B) {
	bwrap := testenv.Program(b, "bwrap")
	p := newScaleProject(b)
	p.sh(fillScript("src", 100))
	p.commit()
	request := `{"hook_event_name": "PreToolUse", "cwd": "` + p.dir + `", "tool_name": "Bash", "tool_input": {"command": "go test ./... | tail"}}`
	if err := os.WriteFile(p.dir+"/../request", []byte(request), 0o600); err != nil {
		b.Fatal(err)
	}
	through := func(argv ...string) []string {
		return append([]string{"/bin/sh", "-c", `exec "$@" <../request >/dev/null`, "sh"}, argv...)
	}
	cordon := p.dir + "/../bin/cordon"
	medians := p.race(nil, [][]string{
		through(bwrap, "--unshare-all", "--ro-bind", "/usr", "/usr", "--ro-bind", "/etc", "/etc", "--symlink", "usr/lib", "/lib",
			"--symlink", "usr/lib64", "/lib64", "--proc", "/proc", "--dev", "/dev", "--bind", p.dir, p.dir, "/usr/bin/true"),
		through(cordon, "hook", "claude"),
		through(cordon, "hook", "claude", "--mode", "audit"),
	})
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medians[0], "bwrap-ms")
	b.ReportMetric(medians[1], "rewrite-ms")
	b.ReportMetric(medians[2], "audit-ms")
	b.ReportMetric(medians[1]/medians[0], "ratio")
}
