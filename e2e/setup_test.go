//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"
)

// trusted writes the project's file, and accepts it.
func (w *world) trusted(config string) {
	w.t.Helper()
	w.write("cordon.toml", config)
	w.cordon("trust", "--yes").ok()
}

// loggedRun is a start record, with the code of its exit record or -1.
type loggedRun struct {
	Type, Run, Purpose, Name, Backend string
	Uncontained                       bool
	Code                              int
}

// runsFor lists the runs in the default box's log that have a purpose.
func (w *world) runsFor(purpose string) (runs []loggedRun) {
	w.t.Helper()
	var status struct{ Log string }
	w.cordon("status", "--json").ok().decode(&status)
	for line := range strings.Lines(w.read(status.Log)) {
		r := loggedRun{Code: -1}
		must(w.t, json.Unmarshal([]byte(line), &r))
		if r.Type == "start" && r.Purpose == purpose {
			runs = append(runs, r)
		}
		for i := range runs {
			if r.Type == "exit" && r.Run == runs[i].Run {
				runs[i].Code = r.Code
			}
		}
	}
	return runs
}

const buildStep = `[[setup]]
name = "build"
run = ["sh", "-c", "echo building; cat deps/*.lock > built; echo $MODE >> ~/count"]
inputs = ["deps/*.lock"]
env = ["MODE=x"]
`

func TestSetupRunsOnceAndAgainWhenItMust(t *testing.T) {
	for name, flags := range map[string][]string{"cold": nil, "warm": nil, "copy": {"--copy"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := asUser(t)
			if name == "warm" && os.Geteuid() == 0 {
				w = asRoot(t)
			}
			w.write("deps/a.lock", "one\n")
			w.write("cordon.toml", buildStep)
			w.box("test ! -e built", flags...).ok().says("held back (setup)").omits("building")
			w.trusted(buildStep)
			if name == "warm" {
				t.Cleanup(func() { w.cordon("down").ok() })
				w.cordon("up").ok().prints("").says("setup: build", "building")
			}
			sees := func(want string) result {
				t.Helper()
				return w.box("cat built; wc -l < ~/count", flags...).ok().prints(want)
			}
			sees("one\n1\n")
			sees("one\n1\n").omits("building")

			w.write("deps/a.lock", "two\n")
			sees("two\n2\n").says("building")
			w.box("echo three > deps/b.lock; echo x > other", flags...).ok()
			sees("two\nthree\n3\n")
			if name != "copy" {
				w.box("echo x > later", flags...).ok()
				w.cordon("discard", "later").ok()
				sees("two\nthree\n3\n")
			}
			w.cordon("discard", "built").ok()
			sees("two\nthree\n4\n")
			w.trusted(strings.Replace(buildStep, "MODE=x", "MODE=y", 1))
			sees("two\nthree\n5\n")

			w.box("cat built ~/count", append(flags, "--rm")...).ok().prints("two\ny\n")
			sees("two\nthree\n5\n")
			if runs := w.runsFor("setup"); len(runs) != 6 || runs[5].Code != 0 || runs[5].Name != "build" || w.exists("built") {
				t.Errorf("the log has %+v", runs)
			}
			w.cordon("verify").ok()
		})
	}
}

func TestSetupRunsAgainForADirectWorkspace(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(".gitignore", "built\n")
	w.write("deps/a.lock", "one\n")
	w.trusted(buildStep)
	w.gitInit()
	w.box("test -e built").ok()
	w.cordon("discard").ok()
	w.box("test -e built").ok().omits("building")
	w.box("test -e built", "--workspace", "direct").ok().says("building")
	w.write("deps/a.lock", "two\n")
	w.box("cat built", "--workspace", "direct").ok().prints("two\n")
}

func TestAFailedSetupStopsTheRun(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("verdict", "exit 0")
	w.trusted("[[setup]]\nrun = ['sh', 'verdict']\ninputs = ['verdict']\n[[setup]]\nrun = ['echo', 'second']\n")
	w.box("echo ran").ok().prints("ran\n").says("second")
	w.write("verdict", "echo no such package >&2; exit 3")
	for range 2 {
		w.box("echo ran").exits(125).prints("").says("no such package", "setup sh verdict failed: it exited with status 3")
	}
	w.cordon("up").exits(1).says("no such package", "status 3")
	if w.liveState() != nil {
		t.Error("the box is up")
	}
	// The failed run may have undone the work of the good one.
	w.write("verdict", "exit 0")
	w.box("echo ran").ok().says("setup: sh verdict").omits("second")

	w.warm()
	w.write("verdict", "exit 4")
	w.box("echo ran").exits(125).prints("").says("status 4")
	w.trusted("[[setup]]\nrun = ['sleep', '600']\ntimeout = '50ms'\n")
	w.box("echo ran").exits(125).prints("").says("timed out after 50ms")
	w.trusted("[[setup]]\nrun = ['no-such-program']\n")
	w.box("echo ran").exits(125).prints("").says("setup no-such-program", "command not found")
	w.cordon("verify").ok()
}

func TestSetupObeysTheExecRules(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	const step = "[[setup]]\nrun = ['touch', 'made']\n"
	w.trusted(step + "[[rule]]\naction = 'exec'\nmatch = 'touch*'\ndecision = 'deny'\n")
	w.box("true").exits(125).says("refused by policy")
	w.cordon("status").ok().shows("no changes")
	w.trusted(step)
	w.box("test -e made").ok()
}

func TestRunsAtOnceShareOneSetup(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("go", "")
	w.trusted(`[[setup]]
run = ["sh", "-c", "echo x >> ~/count; echo ready; until test -s go; do sleep 0.02; done"]`)
	both := func() *live {
		return w.startCommand(w.command("sh", "-c", "exec cordon run -q -- sh -c 'wc -l < ~/count' 2>&1"))
	}
	first := both()
	second := w.command("cordon", runArgs("wc -l < ~/count", nil)...)
	var out strings.Builder
	second.Stdout = &out
	must(t, second.Start())
	eventually(t, "two runs", func() bool { return len(w.liveState().Runs) == 2 })
	w.write("go", "now")
	if err := second.Wait(); err != nil || out.String() != "1\n" {
		t.Errorf("the second run: %v, %q", err, &out)
	}
	first.wait().ok().shows("1\n")
}

func TestAnInterruptedSetupIsEndedAndNotDone(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("step", "echo ready; sleep 600")
	w.trusted("[[setup]]\nrun = ['sh', 'step']\n")
	interrupt := func() {
		t.Helper()
		run := w.startCommand(w.command("sh", "-c", "exec cordon run -- echo ran 2>&1"))
		must(t, run.cmd.Process.Signal(syscall.SIGTERM))
		run.wait().exits(128 + int(syscall.SIGTERM)).omits("ran\n")
	}
	interrupt()
	up := w.startCommand(w.command("sh", "-c", "exec cordon up 2>&1"))
	w.cordon("down").ok()
	up.wait().exits(1)

	w.trusted("")
	w.warm()
	w.trusted("[[setup]]\nrun = ['sh', 'step']\n")
	interrupt()
	w.write("step", "echo mended")
	w.box("true").ok().says("mended")
	for _, r := range w.runsFor("setup") {
		if r.Code < 0 {
			t.Errorf("%s has no exit record", r.Run)
		}
	}
}
