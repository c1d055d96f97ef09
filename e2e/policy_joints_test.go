//go:build linux

package e2e

import (
	"fmt"
	"testing"
)

func TestABrokenProjectFileStopsNoOneFromLooking(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.warm()
	w.box("echo made > new").ok()
	for _, script := range []string{"mkfifo cordon.toml", "echo 'gc.keep = \"1s\"' > cordon.toml", "echo nonsense > cordon.toml"} {
		w.host("rm -f cordon.toml; " + script).ok()
		w.cordon("diff").ok().shows("+made").says("going on without cordon.toml")
		w.cordon("apply").exits(2).says("cordon.toml").omits("going on")
	}
	w.box("echo ran").exits(125).prints("")
	for _, args := range [][]string{{"status"}, {"approve"}, {"ls"}, {"down"}, {"log"}, {"verify"}, {"export", w.home + "/e.tar"}, {"discard"}, {"gc"}, {"rm", "default"}} {
		w.cordon(args...).ok().says("cordon.toml:1")
	}
	if w.exists("new") {
		t.Fatal("it was applied without the project's rules")
	}
	w.operatorSays("nonsense")
	w.cordon("status").exits(2).says("config.toml:1").omits("going on")
	w.operatorSays("")
}

func TestAJoinedRunWarnsThatTheProjectFileHasChanged(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	const warning, file = "cordon.toml or its trust has changed", "run.env = ['GIVEN=yes']\n"
	w.write("cordon.toml", file)
	w.cordon("trust").exits(3).says("nothing was recorded", "type: cordon trust --yes")
	w.cordon("trust", "--yes").ok()
	w.warm("--timeout", "1h")
	w.box("echo $GIVEN").ok().prints("yes\n").omits(warning)
	w.cordon("trust", "--revoke").ok()
	w.box("echo $GIVEN", "-q").ok().prints("yes\n").says(warning, "cordon down")
	w.write("cordon.toml", "# the same settings\n"+file)
	w.cordon("trust", "--yes").ok()
	w.box("true").ok().omits(warning)
	w.write("cordon.toml", file+policyRule("deny", "exec", "ls*"))
	w.cordon("trust", "--yes").ok()
	w.box("ls").ok().says(warning)
	w.cordon("down").ok()
	w.box("ls").exits(126).omits(warning)
}

func TestExportNamesTheSecretsThatAPatchCouldHold(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.setenv("TOKEN", "a-value-of-no-known-shape")
	w.box("echo plain > file").ok()
	w.cordon("export", w.home+"/e.tar").ok().omits("not redacted")
	w.box("echo $TOKEN > file", "--expose", "TOKEN").ok()
	w.cordon("export", w.home+"/e.tar").ok().says("the value of TOKEN", "not redacted")
	w.cordon("export", "--html", w.home+"/e.html").ok().says("the value of TOKEN", "not redacted")
}

func TestNoAnswerOrGrantPassesTheMachinesCeiling(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.needsOnPath("curl")
	s, other := w.servePlainSite(saying("served\n")), w.servePlainSite(saying("served\n"))
	w.write(w.root+"/machine.toml", fmt.Sprintf("[network]\nallow = [%q]\nresolve = ['site.test=127.0.0.1']\n", s.host))
	w.write(w.root+"/yes", "#!/bin/sh\ncd "+w.project+" && exec cordon approve $CORDON_QUESTION_ID --always\n")
	w.operatorSays(fmt.Sprintf("approvals.notify = [%q]\nnetwork.resolve = ['site.test=127.0.0.1']\nnetwork.unlisted = 'ask'\n", w.root+"/yes"))
	fetch := fmt.Sprintf("cordon run -q -- sh -c 'curl -sf %s || echo refused; curl -sf %s || echo refused'\n", s.url, other.url)

	// The control, which also leaves a standing yes for both.
	w.host(fetch).ok().prints("served\nserved\n")
	before := other.requests.Load()
	w.rearranged(w.scratchEtc()+" && mkdir -p -m 755 /etc/cordon && install -m 644 "+w.root+"/machine.toml /etc/cordon/config.toml || exit",
		"cordon up -q\n"+fetch+"cordon allow "+other.host+" >&2 || true\n"+fetch+"cordon down").ok().prints("served\nrefused\nserved\nrefused\n")
	if other.requests.Load() != before {
		t.Fatal("the ceiling did not hold")
	}
}
