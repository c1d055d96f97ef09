//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"cordon/internal/testenv"
)

// These tests run cordon only through apart: the host backend has no PID namespace,
// so a fault in it could else end any process of the user's.

const allowHost = "[host]\nenabled = true\n"

func (w *world) ownConfig(content string) { w.write(w.home+"/.config/cordon/config.toml", content) }

// apartCommand prepares a line of shell, in PID and mount namespaces of its own.
// The line has `until_true COMMAND`, which waits for that to succeed.
func (w *world) apartCommand(script string) *exec.Cmd {
	args := []string{"--pid", "--kill-child", "--mount-proc", "--map-current-user"}
	if os.Geteuid() == 0 {
		args = append(args[:3], "--setuid", strconv.Itoa(w.uid), "--setgid", strconv.Itoa(w.gid))
	}
	const preamble = `until_true() { until "$@" >/dev/null 2>&1; do sleep 0.02; done; }; `
	cmd := w.command(testenv.Program(w.t, "unshare"), append(args, "sh", "-ec", preamble+script+"\nexit")...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

func (w *world) apart(script string) result {
	w.t.Helper()
	return w.run(w.apartCommand(script))
}

func TestHostNeedsTheOperatorsOwnWord(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	const try = "cordon run --backend host -- touch ran"
	w.apart(try).exits(125).says("you have not allowed it", "[host]", "enabled = true")
	w.ownConfig("[run]\nbackend = 'host'\n")
	w.apart("cordon run -- touch ran").exits(125).says("you have not allowed it")

	for _, c := range [][3]string{
		{"", allowHost, "host.enabled cannot be set by a project"},
		{allowHost, "[run]\nbackend = 'host'\n", "a project cannot choose the host backend"},
	} {
		w.ownConfig(c[0])
		w.write("cordon.toml", c[1])
		w.apart("cordon trust --yes || true; " + try).exits(125).says(c[2])
	}
	if w.exists("ran") {
		t.Fatal("a refused command ran")
	}
	w.apart("rm cordon.toml; " + try + "; test -e ran").ok()
}

func TestHostUnderTheMachinesFile(t *testing.T) {
	t.Parallel()
	w := asRoot(t)
	under := func(machine string) result {
		w.write(w.root+"/etc/cordon/config.toml", machine)
		return w.apart("mount -t overlay -o ro,lowerdir=" + w.root + "/etc:/etc none /etc; cordon run --backend host -- echo ran")
	}
	under(allowHost).exits(125).says("you have not allowed it")
	w.ownConfig(allowHost)
	under("[host]\nenabled = false\n").exits(125).says("forbidden on this machine", "/etc/cordon/config.toml:2")
	under("[network]\nallow = ['a.test']\n").exits(125).says("allowlist", "/etc/cordon/config.toml:2")
	under("[run]\nworkspace = 'review'\n").exits(125).says("hold changes back")
	under("[limits]\ntimeout = '1h'\n").ok().prints("ran\n")
}

func TestHostRefusesWhatItCannotEnforce(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.ownConfig(allowHost)
	w.write(w.root+"/tools/claude", "#!/bin/sh\necho harness \"$@\" \"$IS_SANDBOX\"\n")
	w.onPath(w.root + "/tools")
	for args, want := range map[string]string{
		"--allow a.test -- touch ran":                          "network.allow (--allow)",
		"--hide .env -- touch ran":                             "cannot hide files",
		"--secret KEY@a.test -- touch ran":                     "secrets.bind (--secret)",
		"--workspace review -- touch ran":                      "cannot hold changes back",
		"--rm -- touch ran":                                    "run.rm (--rm)",
		"--memory 1G --plan -- touch ran":                      "limits.memory (--memory)",
		"-p 0:80 -- touch ran":                                 "cannot forward ports",
		"--yolo claude":                                        "--yolo",
		"--harness claude -- touch ran":                        "--harness",
		"--harness none claude --dangerously-skip-permissions": "with which claude approves everything",
		"env claude --permission-mode=bypassPermissions":       "--permission-mode bypassPermissions",
	} {
		w.apart("cordon run --backend host "+args).exits(125).says("the host backend cannot", want, "--backend native").prints("")
	}
	w.apart("cordon up --backend host").exits(2).says("cannot keep a box warm", "cordon up")
	w.apart("cordon redteam --backend host").exits(2).says("uncontained").prints("")
	w.apart(`cordon run --backend host -- sh -c 'claude --dangerously-skip-permissions'`).exits(126).says("no harness may approve everything").prints("")
	w.apart("cordon run --backend host claude -p hello").ok().prints("harness -p hello \n")

	w.ownConfig(allowHost + "[run]\nbackend = 'host'\n")
	w.apart("cordon redteam --probe home -- touch "+w.path("ran")).exits(1).says("nothing was run", "host backend").omits("held")
	w.apart("cordon contain --project . -- touch ran").exits(125).says("the command was not run", "native backend")
	if w.exists("ran") {
		t.Fatal("a refused command ran")
	}
}

func TestHostRunIsMarkedEverywhere(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.ownConfig(allowHost + "[[rule]]\naction = 'exec'\nmatch = 'rm *'\ndecision = 'deny'\n[[rule]]\naction = 'exec'\nmatch = 'mv *'\ndecision = 'ask'\n")
		w.write(w.home+"/decoy", "reached\n")
		w.write("kept", "")
		w.setenv("UNLISTED", "leak")
		w.apart("cordon run -- true; cordon status; cordon verify; cordon log").ok().omits("ncontained", "by hand")
		w.apart(`echo in | cordon run --backend host --env GIVEN=yes -- sh -c 'cat - ~/decoy; echo "$GIVEN,$UNLISTED,$HTTPS_PROXY" >made; rm kept; mv kept moved; exit 7'`).
			exits(7).prints("in\nreached\n").says("this run was uncontained", "refused by policy: rm kept", "refused by policy: mv kept")
		if got := w.read("made"); got != "yes,,\n" || !w.exists("kept") {
			t.Fatalf("the command saw %q; kept exists: %v", got, w.exists("kept"))
		}
		w.apart("cordon run --backend host -- rm kept").exits(126).says("refused by policy")

		marked, contained := map[string]bool{}, ""
		for line := range strings.Lines(w.cordon("log", "--json").ok().stdout) {
			var r struct {
				Type, Run, Backend string
				Uncontained        bool
			}
			must(t, json.Unmarshal([]byte(line), &r))
			if r.Backend == "native" {
				contained = r.Run
			}
			if r.Uncontained != (r.Type != "log" && r.Run != contained) || strings.Count(line, `"uncontained"`) > 1 {
				t.Errorf("wrongly marked: %s", line)
			}
			marked[r.Type] = marked[r.Type] || r.Uncontained
		}
		for _, kind := range []string{"start", "exec", "question", "answer", "exit"} {
			if !marked[kind] {
				t.Errorf("no marked %s record", kind)
			}
		}
		w.cordon("log").ok().shows("UNCONTAINED", "[uncontained] status 7")
		w.cordon("status").ok().shows("uncontained: on the host", "anything started by hand is unknown to cordon")
		w.cordon("status", "--json").ok().shows(`"uncontained": true`, `"exec_rules": "enforced"`, "unknown to cordon").omits("landlock", "namespace")
		w.cordon("verify").ok().shows("uncontained: 2 runs")
		w.host("cordon export --html ../page.html; cat ../page.html").ok().shows("<b>Uncontained:</b>", "[uncontained]")
		w.host("cordon export ../all.tar.gz; cordon verify --json ../all.tar.gz").ok().shows(`"uncontained_runs": 2`)
		w.apart("cordon run --backend host --plan -- true").ok().shows("uncontained").omits("no host is allowed")
	})
}

func TestHostEndsItsOwnProcessesAndNoOthers(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.ownConfig(allowHost)
		// It leaves a daemon that ignores TERM, in a session of its own.
		w.write("leave", "#!/bin/sh\n(setsid sh -c 'trap \"\" TERM HUP; echo $$ >new; mv new daemon; exec sleep 600' >/dev/null 2>&1 &)\n"+
			"until test -e daemon; do sleep 0.02; done\n")
		const run = "cordon run -q --backend host "
		const started = " & run=$!; until_true test -e daemon; "
		for name, script := range map[string]string{
			"exit": run + "./leave; gone",
			// A machine so slow that no daemon starts in time has nothing to show.
			"time-out": run + "--timeout 1s sh -c './leave; sleep 600' || test $? = 124; test ! -e daemon || gone",
			"down":     run + "sh -c './leave; sleep 600'" + started + "cordon down; gone; wait $run || test $? = 125",
			"killed":   run + "sh -c './leave; sleep 600'" + started + "kill -9 $run; until_true gone",
			"signal":   run + "sh -c './leave; exec sleep 600'" + started + "kill $run; wait $run || test $? = 143; gone",
		} {
			w.apart(`gone() { test -s daemon && test ! -e /proc/$(cat daemon); }; rm -f daemon; sleep 600 & bystander=$!; ` + script +
				`; grep -q '^State:.[SRD]' /proc/$bystander/status; echo ` + name).ok().prints(name + "\n")
		}
	})
}

func TestHostTimeOutHoldsIfTheCommandStopsItsParent(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.ownConfig(allowHost)
	w.apart(`sleep 600 & bystander=$!
		cordon run --backend host --timeout 1s -- sh -c 'echo $$ >pid; kill -STOP $PPID; exec sleep 600' || test $? = 124
		test ! -s pid || until_true test ! -e /proc/$(cat pid)
		grep -q '^State:.[SRD]' /proc/$bystander/status`).ok().says("timed out")
}

func TestHostSharesABoxWithNoOtherRun(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.ownConfig(allowHost)
	w.apart("cordon up; cordon run --backend host -- touch ran || echo $?; cordon down").ok().prints("125\n").says("shares a box with no other")
	w.apart(`cordon run --backend host -- sh -c 'touch began; exec sleep 600' & until_true test -e began
		cordon run -- touch ran || echo $?
		cordon up || echo $?
		cordon allow a.test || echo $?
		cordon run --backend host -b other -- echo other
		cordon down; wait`).ok().prints("125\n1\n1\nother\n").says("no other may join", "reaches every host already")
	if w.exists("ran") {
		t.Fatal("a refused command ran")
	}
	w.cordon("verify").ok().shows("uncontained: 1 run")
}

func TestHostAsksAndHasATerminal(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.ownConfig(allowHost + "[approvals]\ntimeout = '3m'\n[[rule]]\naction = 'exec'\nmatch = 'touch *'\ndecision = 'ask'\n")
	w.apart(`cordon run --backend host -- sh -c 'touch asked; true' & run=$!
		asked() { id=$(cordon log --json --type question | sed -n 's/.*"id":"\([0-9a-f]*\)".*/\1/p'); test -n "$id"; }
		until_true asked; test ! -e asked; until_true cordon approve $id; wait $run; test -e asked`).ok()
	w.apart(testenv.Program(t, "script") + ` -qec "cordon run -q --backend host -- sh -c 'test -t 0 && echo on a terminal >/dev/tty'" /dev/null`).ok().shows("on a terminal")
}

func TestHostFollowsAProcessIntoAnotherRoot(t *testing.T) {
	t.Parallel()
	w := asRoot(t)
	w.ownConfig(allowHost)
	w.mkdir("mnt")
	w.apart(`cordon run --backend host -- unshare --mount sh -ec 'mount -t tmpfs none mnt; cp /bin/echo mnt; $PWD/mnt/echo inside'`).ok().prints("inside\n")
	w.apart("unshare --pid --fork sh -c 'cordon run --backend host -- echo ran; exit'").exits(125).says("/proc is not that of").prints("")
}
