//go:build linux

package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestOutputIsKeptRedactedUntilItIsPruned(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.box("true").ok()
		w.cordon("log", "--output").ok().prints("").says("no output")
		if w.exists(w.logDir() + "/output") {
			t.Error("a silent run left something")
		}
		w.setenv("KEY", "first-half+second-half")
		w.box(`touch pending; printf %s "${KEY%+*}"; echo between >&2; echo "+${KEY#*+}"`, "--expose", "KEY").ok().prints("first-half+second-half\n")
		run := w.runIDs()[1]
		kept := w.logDir() + "/output/" + run
		w.box("seq 200000").ok()

		w.cordon("log", "--output", run).ok().prints("[redacted]\nbetween\n")
		w.host("stat -c %a " + kept + ".*; ! grep -r -e first-half -e second-half " + w.state).ok().prints("600\n600\n")
		w.cordon("log", "--json").ok().shows(fmt.Sprintf("%x", sha256.Sum256([]byte("[redacted]\n"))))
		if tail := w.cordon("log", "--output").ok().says("the end of 1288895 bytes").stdout; len(tail) != 64<<10 || !strings.HasSuffix(tail, "\n199999\n200000\n") {
			t.Errorf("a tail of %d bytes", len(tail))
		}

		w.write(kept+".stdout", "forged\n")
		must(t, os.Remove(kept+".stderr"))
		w.cordon("log", "--output", run).exits(1).prints("").says("stdout: altered", "stderr: missing")
		w.cordon("gc").ok()
		w.cordon("gc", "--keep", "1ms", "-n").ok().shows("would prune")
		w.cordon("log", "--output", "--json").ok().shows(`"state": "intact"`)
		w.cordon("gc", "--keep", "1ms").ok().shows("pruned")
		w.cordon("log", "--output").ok().prints("").says("pruned")
		w.cordon("log", "--output", run).exits(1).says("stdout: pruned", "stderr: missing")
		w.cordon("verify").ok()

		w.box("echo last").ok()
		w.cordon("rm", "--force", "default").ok()
		w.host("cordon log --output " + w.state + "/removed/*").ok().prints("").says("pruned")
	})
}

func TestOutputOfATerminalComesBackEscaped(t *testing.T) {
	t.Parallel()
	u := asUser(t).sitDown()
	u.types(`cordon run printf 'a\033[31mb\n'`+"\n").sees("a\x1b[31mb", "host> ")
	u.types("cordon log --output\n").sees("terminal", `a\x1b[31mb`+"\r\n", "host> ")
}

func TestOutputOfAJoinedRunIsRedactedByItsKeeper(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	joiner := *w // it has never seen the value
	w.setenv("KEY", "known-to-the-keeper")
	first := w.start("echo ready; read x", "--expose", "KEY")
	joiner.box(`seq 200000; echo "$KEY"`).ok().shows("known-to-the-keeper")
	ids := w.runIDs()
	w.cordon("log", "--output", ids[1]).ok().shows("200000\n[redacted]\n").omits("ready")
	w.cordon("log", "--output", ids[0]).exits(1).says("still going")
	first.finish().ok()
	w.cordon("log", "--output", ids[0]).ok().prints("ready\n")
}
