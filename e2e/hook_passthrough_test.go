//go:build linux

package e2e

import (
	"slices"
	"syscall"
	"testing"
)

// withHostProgram lists a program, peek, that tells whether it runs on the host.
func (w *world) withHostProgram(config string) {
	w.withHarnessBox()
	w.write(w.home+"/decoy", "on the host\n")
	w.write(w.root+"/tools/bin/peek", "#!/bin/sh\ncat ~/decoy 2>/dev/null || echo boxed\nfor a; do echo \"[$a]\"; done\nexit $#\n")
	w.onPath(w.root + "/tools/bin")
	w.operatorSays("[hook]\npassthrough = [\"peek\"]\n" + config)
}

func TestPassthroughTakesOnlyOneSimpleCall(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.withHostProgram("")
		w.viaHook("claude", `peek 'a $b' "c'"`).exits(2).prints("on the host\n[a $b]\n[c']\n")
		w.run(w.command("sh", "-c", w.rewritten("codex", "peek", "--mode", "tool"))).ok().prints("on the host\n")
		w.host("cp " + w.root + "/tools/bin/peek .").ok()
		for _, line := range []string{"peek; true", "peek | cat", "A=1 peek", "peek 2>&1", "peek $(true)", "peek $NONE", "peek & wait", "./peek", "env peek"} {
			w.viaHook("claude", line).ok().prints("boxed\n")
		}
		got := w.hookRecords()
		if len(got) != 2 || !got[0].Uncontained || got[0].Mode != "passthrough" || got[0].Path != w.root+"/tools/bin/peek" || !slices.Equal(got[0].Argv, []string{"peek", "a $b", "c'"}) {
			t.Errorf("the log has %+v", got)
		}
		w.cordon("passthrough", "--", "cat", w.home+"/decoy").exits(125).prints("").says("not in hook.passthrough")
		w.viaHook("claude", "cordon passthrough -- peek").exits(125).prints("")
	})
}

func TestPassthroughRunsNothingOfTheProjects(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.withHostProgram("")
	w.write("bin/cat", "#!/bin/sh\necho planted\n")
	w.onPath(w.path("bin"))
	w.host("peek").ok().prints("planted\n")
	line := w.rewritten("claude", "peek")
	w.host(line).ok().prints("on the host\n")

	w.write("bin/peek", "#!/bin/sh\ntest -e ~/decoy || echo boxed\n")
	w.host(line).exits(125).prints("").says("cannot run on the host")
	w.viaHook("claude", "peek").ok().prints("boxed\n")
	w.host("ln -sf " + w.path("bin/peek") + " " + w.root + "/tools/bin/peek").ok()
	w.onPath(w.root + "/tools/bin")
	w.host(line).exits(125).prints("")
}

// The box is live while the call runs, so it can make a directory that PATH names.
func TestPassthroughLooksInNoDirectoryThatTheProjectGetsLater(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.withHostProgram("")
	w.write("planted/tac", "#!/bin/sh\necho planted\n")
	w.write(w.root+"/tools/bin/peek", "#!/bin/sh\nmv planted late; tac ~/decoy; mv late planted\n")
	w.onPath(w.path("late"))
	w.host("peek").ok().prints("planted\n")
	w.host(w.rewritten("claude", "peek")).ok().prints("on the host\n")
}

func TestPassthroughObeysTheExecRules(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	rules := policyRule("deny", "exec", "peek no*") + policyRule("ask", "exec", "peek ask*")
	w.withHostProgram(rules)
	w.viaHook("claude", "peek no").exits(126).prints("").says(`the rule "peek no*" denies it`)
	w.viaHook("claude", "peek ask").exits(126).prints("").says("nobody to ask")

	w.withHostProgram(patient + rules)
	// The hook has answered before anybody is asked.
	line := "echo ready; exec " + w.rewritten("claude", "peek ask")
	ask := func() (*live, string) {
		l := w.startCommand(w.command("sh", "-c", line))
		return l, w.askedAbout("on the host: peek ask")
	}
	l, id := ask()
	w.cordon("approve", id).ok()
	l.wait().exits(1).prints("on the host\n[ask]\n")
	l, id = ask()
	w.cordon("approve", "--deny", id).ok()
	l.wait().exits(126).prints("").says("the user said no")
	l, _ = ask()
	must(t, l.cmd.Process.Signal(syscall.SIGTERM))
	l.wait().exits(126).prints("").says("ended before an answer came")

	var refused []bool
	for _, r := range w.hookRecords() {
		refused = append(refused, r.Refused != "")
	}
	if !slices.Equal(refused, []bool{true, true, false, true, true}) {
		t.Errorf("the log has %+v", w.hookRecords())
	}
	w.host("echo x > " + w.state + "/boxes/$(ls " + w.state + "/boxes)/harness/seal").ok()
	w.viaHook("claude", "peek").exits(125).prints("").says("does not match its seal")
}
