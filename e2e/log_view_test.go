//go:build linux

package e2e

import (
	"bufio"
	"strings"
	"testing"
)

// runIDs returns the id of each run in the default box's log.
func (w *world) runIDs() (ids []string) {
	w.t.Helper()
	for line := range strings.Lines(w.cordon("log", "--type", "start").ok().stdout) {
		ids = append(ids, strings.Fields(line)[3])
	}
	return ids
}

func TestLogFilters(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("getent hosts refused.test || exit 3").exits(3)
	w.box(": second").ok()
	first := w.runIDs()[0]

	w.cordon("log", "--run", first[:9]).ok().shows("run "+first+" in ", "status 3").omits("second")
	w.cordon("log", "--run", "last").ok().shows("second", "status 0").omits("status 3")
	w.cordon("log", "--denied", "--since", "1d").ok().shows("refused refused.test").omits("status", "start")
	w.cordon("log", "--type", "Exit, log").ok().shows("status 3", "status 0", "format 1").omits("second")
	w.cordon("log", "--type", "start", "-n", "1").ok().shows("second").omits("getent")
	w.cordon("log", "--grep", "SECOND").ok().shows("second").omits("getent")
	w.cordon("log", "--until", "1d").ok().prints("").says("no record passes")
	w.cordon("log", "--since", "2999-01-01", "--json").ok().prints("")
	w.cordon("log", "--json", "-n", "2").ok().prints(w.host("tail -n 2 " + w.logDir() + "/log.jsonl").ok().stdout)
	w.cordon("log", "--since", "soon").exits(2).says("such as 10m")
	w.cordon("log", "--run", "0000").exits(2).says("no run")
	w.cordon("log", "-n", "-1").exits(2)
}

func TestLogFollowsFromBeforeTheFirstRun(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	follow := w.command("cordon", "log", "-f", "--type", "exit")
	pipe, err := follow.StdoutPipe()
	must(t, err)
	follow.Stderr = follow.Stdout
	must(t, follow.Start())
	t.Cleanup(func() { _, _ = follow.Process.Kill(), follow.Wait() })
	lines := bufio.NewScanner(pipe)
	next := func(want string) {
		t.Helper()
		if !lines.Scan() || !strings.Contains(lines.Text(), want) {
			t.Fatalf("got %q, want %q", lines.Text(), want)
		}
	}
	next("no log yet")
	w.box("exit 3").exits(3)
	next("status 3")
	w.box("exit 4").exits(4)
	next("status 4")
	w.host("cd " + w.logDir() + "; cp log.jsonl new; mv new log.jsonl").ok()
	next("replaced")
}
