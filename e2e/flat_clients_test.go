//go:build linux

package e2e

import (
	"strings"
	"testing"
)

// allRanFlat fails if the box's log has a run on another backend.
func (w *world) allRanFlat(flags ...string) {
	w.t.Helper()
	w.cordon(append([]string{"log", "--json"}, flags...)...).ok().shows(`"backend":"landlock"`).omits(`"backend":"native"`)
}

func TestCheckInAFlatView(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.checkProject("")
	w.box("echo 43 > answer", flatly).ok()
	w.checkGives("fail", flatly)
	w.box(checkFix+"; git commit -qam fix", flatly).ok()
	w.checkGives("pass", flatly)
	w.cordon("apply", "--verified").ok()
	w.host("cat answer; git log -1 --format=%s").prints("42\nfix\n")
	w.allRanFlat()
}

func TestWorkInAFlatView(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t).flatByDefault(""))
	w.work(`if grep -q 'not ok 1'; then ` + workFix + `git commit -qam fix; else echo 3 > sum; fi`).ok().shows("complete")
	w.wantWorkLog("work", "open round goal built attempt:fail round built attempt:pass state:verified state:complete")
	w.cordon("apply", "--verified").ok()
	w.host("cat sum").prints("4\n")
	w.allRanFlat()
}

func TestAuditInAFlatView(t *testing.T) {
	a := newAudit(t)
	a.cast("verifier", `test -n "$CORDON_DIR"; . ./calc.sh; test $(add 2 3) = 5; `+auditCloses)
	a.audit("init").ok()
	a.audit("loop", flatly).exits(3)
	a.audit("triage", "F-0001", "accept").ok()
	a.audit("triage", "F-0002", "reject").ok()
	a.audit("loop", flatly).ok().says("1 fix verified")
	a.cordon("apply").ok()
	a.host("sh add_test.sh").ok()
	a.allRanFlat()
}

func TestTheAgentsToolsInAFlatView(t *testing.T) {
	t.Parallel()
	for name, lodges := range map[string]bool{"in its own box": false, "in a warm box": true} {
		t.Run(name, func(t *testing.T) {
			w := asUser(t)
			w.write("src/a.txt", "needle\n")
			w.write("vault/key", "needle REAL\n")
			w.write("AGENTS.md", "standing orders\n")
			w.host("ln -s vault/key link").ok()
			config := toolRule("deny", "read_file vault/*") + toolRule("deny", "write_file "+w.home+"/.profile")
			if lodges {
				w.write(w.home+"/.config/cordon/config.toml", config)
				w.warm(flatly)
			} else {
				w.flatByDefault(config)
			}
			p := w.puppet()
			top := strings.TrimSpace(strings.TrimPrefix(p.bash("pwd").ok().stdout, "exit 0"))
			if !strings.HasSuffix(top, "/tree") {
				t.Fatalf("it works in %q", top)
			}
			for _, prefix := range []string{"", top + "/", w.project + "/", "../tree/"} {
				p.call("read_file", "path", prefix+"src/a.txt").ok().shows("needle")
				p.call("read_file", "path", prefix+"vault/key").exits(1)
				p.call("read_file", "path", prefix+"link").exits(1)
			}
			p.call("grep", "pattern", "needle").ok().shows("src/a.txt:1:needle", "left out 1 file").omits(top)
			p.call("glob", "pattern", "*.txt", "path", top).ok().prints("src/a.txt\n")
			p.call("write_file", "path", w.project+"/new", "content", "made").ok()
			p.call("write_file", "path", "~/f", "content", "at home").ok()
			p.call("write_file", "path", "~/.profile", "content", "").exits(1)
			p.bash("cat new ~/f").ok().shows("madeat home")
			p.done()
			p.sent().shows("standing orders", `directory \"`+top).omits("REAL")
			if w.exists("new") || w.exists(w.home+"/f") {
				t.Error("a tool wrote to the host")
			}
			w.cordon("diff").ok().shows("+made")
		})
	}
}

func TestMCPInAFlatView(t *testing.T) {
	t.Parallel()
	w := asUser(t).flatByDefault("")
	w.write("src/a", "a\n")
	c := w.mcp("--box", "mcp")
	c.sh("cat src/a; echo b > b; pwd").ok().shows("a\n", "/tree")
	c.hangUp()
	w.cordon("apply", "-b", "mcp").ok()
	w.host("cat b").prints("b\n")
	w.allRanFlat("-b", "mcp")
}

func TestAnMCPServerIsApartInAFlatView(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("server.sh", shellServer)
	w.write("data", "original")
	w.setenv("RAW", "The-Servers-Own-Password-31")
	w.flatByDefault("[mcp.apart]\nrun = ['sh', 'server.sh']\nexpose = ['RAW']\n")
	p := w.puppet()
	in := func(command string) result { return p.call("mcp__apart__sh", "command", command).ok() }
	p.bash("echo changed | tee data ~/f $TMPDIR/f").ok()
	in("cat data ~/f $TMPDIR/f; touch data; echo ${#RAW}").shows("original", "touch:", " 27").omits("changed")

	places := strings.Fields(in("echo private >$TMPDIR/f; echo $TMPDIR/f /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/environ").stdout)
	look := "cat " + places[0] + "; grep -ac RAW= " + places[1]
	in(look).shows("private 1")
	p.bash(look).shows(places[0]+": Permission denied", places[1]+": Permission denied")
	p.done()
	w.allRanFlat()
}

func TestPrepComesBeforeTheCopyOfAFlatView(t *testing.T) {
	w := prepWorld(t).flatByDefault("")
	w.trusted(prepConfig)
	w.box("cat out.txt; test -n \"$CORDON_DIR\"").ok().prints("prepared\n")
	w.host("cat out.txt").prints("prepared\n")
	w.cordon("status").ok().omits("out.txt (", "added")
}

func TestSetupAndServicesInAFlatView(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("sub/lock", "1\n")
	w.trusted(`
[[setup]]
name = "where"
run = ["sh", "-c", "pwd > ~/where"]
dir = "sub"
inputs = ["sub/lock"]
[services.files]
run = ["sh", "-ec", "echo served > $TMPDIR/up; exec sleep 600"]
ready = { run = ["sh", "-c", "test -s $TMPDIR/up"], timeout = "3m" }
`)
	const here = `test "$(cat ~/where)" = $PWD/sub`
	w.box(here).ok().says("setup: where")
	w.box(here, flatly).ok().says("setup: where")
	w.box(here, flatly).ok().omits("setup: where")
	w.warm(flatly)
	w.box("cat $TMPDIR/up").ok().prints("served\n")
}

func TestAgentCLIsWorkInAFlatView(t *testing.T) {
	t.Parallel()
	for _, cli := range agentCLIs()[:2] { // the two that start quickly
		a := withAgents(asUser(t))
		cli.setUp(a, "https://model.test:"+a.serve(a.model, "0", true))
		a.flags = append(a.flags, flatly)
		// The box's own places alone, since /proc and the rest are the host's here.
		a.write("search", `#!/bin/sh
{ env; find "$HOME" "$TMPDIR" "$CORDON_DIR" -type f -exec cat {} +; } | grep -aoE 'REAL[-]key|cordon[_]placeholder' | sed 's/^/box /' | sort -u`)
		a.didTheTask(a.agent(cli.yolo(cli.task)...), agentKey)
	}
}
