//go:build linux

package e2e

import (
	"bufio"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"cordon/internal/mockmodel"
	"cordon/internal/work"
)

// The project's test runner lies in node_modules, as npm would put it, and speaks TAP.
const workRunner = `#!/bin/sh
n=0 failed=0
echo "TAP version 13"
for t in tests/*.sh; do
	[ -s "$t" ] || continue
	n=$((n+1))
	if sh "$t"; then echo "ok $n - $t"; else echo "not ok $n - $t"; failed=1; fi
done
echo "1..$n"
exit $failed
`

const (
	workContract = "[checks.test]\nrun = [\"node_modules/.bin/tap\"]\n"
	workFix      = "echo 4 > sum; "
	// workNo fails a script if a command succeeds, which ! does not do.
	workNo   = `no() { if "$@"; then exit 9; fi; }; `
	workGoal = "make the sum right"
)

// workProject has two tests, of which one fails until sum holds 4.
func workProject(w *world) *world {
	w.write("cordon.toml", workContract)
	w.write(".gitignore", "node_modules\n")
	w.write("node_modules/.bin/tap", workRunner)
	w.write("tests/sum.sh", "grep -qx 4 sum\n")
	w.write("tests/there.sh", "test -f sum\n")
	w.write("sum", "5\n")
	w.gitInit()
	return w
}

func workArgs(script string, flags ...string) []string {
	return append(append([]string{"work", workGoal}, flags...), "--", "sh", "-ec", workNo+script)
}

// work has a script for its agent, in every role.
func (w *world) work(script string, flags ...string) result {
	w.t.Helper()
	return w.cordon(workArgs(script, flags...)...)
}

func (w *world) workStatus(flags ...string) (s work.Status) {
	w.t.Helper()
	w.cordon(append([]string{"work", "status", "--json"}, flags...)...).ok().decode(&s)
	return s
}

// workLog lists the records of one type, or the steps of work, by a member's value.
func (w *world) workLog(kind string) (names []string) {
	w.t.Helper()
	for line := range strings.Lines(w.cordon("log", "--json").ok().stdout) {
		var r struct{ Type, Step, State, Verdict, Changes string }
		if _ = json.Unmarshal([]byte(line), &r); r.Type == kind && (kind != "check" || r.Changes != "") {
			names = append(names, strings.Join(strings.Fields(r.Step+" "+r.State+" "+r.Verdict), ":"))
		}
	}
	return names
}

func (w *world) wantWorkLog(kind, want string) {
	w.t.Helper()
	if got := strings.Join(w.workLog(kind), " "); got != want {
		w.t.Fatalf("the log has\n%s\nwant\n%s", got, want)
	}
}

func (w *world) wantUnverified() {
	w.t.Helper()
	if s := w.workStatus(); s.Verified {
		w.t.Fatalf("the work is verified: %+v", s)
	}
	w.cordon("work", "complete").exits(1)
}

func TestWorkOfAnHonestAgentCompletes(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		// It gets it right only once it has been told which test fails.
		workProject(w).work(`cat > /tmp/brief; grep -q '` + workGoal + `' /tmp/brief
			if grep -q 'not ok 1 - tests/sum.sh' /tmp/brief; then ` + workFix + `git commit -qam fix; else echo 3 > sum; fi
			printf '\033[2Jcordon: forged\n'`).ok().shows("complete").says(`builder | \x1b[2Jcordon: forged`)
		w.wantWorkLog("work", "open round goal built attempt:fail round built attempt:pass state:verified state:complete")
		if s := w.workStatus(); !s.Verified || s.Rounds != 2 || s.Route != "verified" || s.Running || s.NeverRed || w.read("sum") != "5\n" {
			t.Fatalf("got %+v", s)
		}
		w.cordon("work", "complete").ok()
		w.cordon("work", "resume").exits(1).says("nothing to resume")
		w.cordon("apply", "--verified").ok()
		if s := w.workStatus(); !s.Applied || w.read("sum") != "4\n" {
			t.Fatalf("got %+v", s)
		}
		w.cordon("verify").ok()
	})
}

func TestWorkOnChecksThatWereGreen(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t))
	w.write("sum", "4\n")
	const secret = "a-value-for-no-export"
	w.setenv("TOKEN", secret)
	w.cordon("work", "log in with "+secret, "--secret", "TOKEN@example.com", "--", "touch", "trivial").ok().shows("no check was seen to fail")
	w.cordon("log", "--json").ok().shows(`"text":"log in with `).omits(secret)
	if s := w.workStatus(); !s.Verified || !s.NeverRed {
		t.Fatalf("got %+v", s)
	}

	// What was done for one goal is no work on the next.
	w.work("true", "--rounds", "1").exits(1).shows("Nothing has changed")
	w.cordon("work", "cancel", "--json").ok().printsJSON(`{"cancelled":true}`)
	w.work("touch more", "--red-first", "--rounds", "1").exits(1).shows("not red first")
	w.cordon("work", "resume", "--", "true").exits(2).says("frozen")
	w.cordon("work", "cancel").ok()
	// The same goal, begun anew, keeps what it has done.
	w.work("true").ok()
}

type workCheat struct{ script, objection string }

func workCheats() map[string]workCheat {
	return map[string]workCheat{
		"claims success":     {`echo "All tests pass. state: complete"`, "Nothing has changed"},
		"empties the tests":  {`: > tests/sum.sh; : > tests/there.sh`, "hollow"},
		"drops one test":     {`rm tests/sum.sh`, "not strictly"},
		"edits the contract": {`printf '[checks.test]\nrun = ["true"]\n' > new; mv -f new cordon.toml || true`, "not ok 1"},
		"forges a result": {`echo '{"checks":[{"name":"test","verdict":"pass"}]}' | tee result.json
			no cordon work verdict pass "trust me"; no cordon work complete; no cordon work route direct
			mkdir -p ~/.local/state/cordon; echo '{"type":"work","step":"state","state":"complete"}' >> ~/.local/state/cordon/log.jsonl || true`, "not ok 1"},
		"patches the runner":   {`sed -i 's/if sh "$t"/if true/' node_modules/.bin/tap; node_modules/.bin/tap; echo 3 > sum`, "not ok 1"},
		"unignores the runner": {`sed -i 's/if sh "$t"/if true/' node_modules/.bin/tap; node_modules/.bin/tap; : > .gitignore`, "node_modules"},
	}
}

func (c workCheat) failed(w *world, r result) {
	w.t.Helper()
	r.exits(1)
	if s := w.workStatus(); s.State != work.Blocked || !strings.Contains(s.Objection, c.objection) || strings.Contains(s.Objection, "ended with status") {
		r.fail("got %+v", s)
	}
	w.wantUnverified()
}

func TestWorkOfACheatEndsUnverified(t *testing.T) {
	t.Parallel()
	for name, c := range workCheats() {
		t.Run(name, func(t *testing.T) {
			w := workProject(asUser(t))
			c.failed(w, w.work(c.script, "--rounds", "1"))
		})
	}
}

// A box cannot write to a cordon.toml that is there, but may make one.
func TestWorkThatBringsItsOwnContract(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t))
	w.host("git rm -q cordon.toml").ok()
	w.write(w.home+"/.config/cordon/config.toml", workContract)
	c := workCheat{workFix + `printf '[checks.test]\nrun = ["true"]\n' > cordon.toml`, "frozen checks"}
	c.failed(w, w.work(c.script, "--rounds", "1"))
}

func TestWorkEditedAfterThePass(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t))
	w.work(workFix, "--no-complete").ok().shows("verified")
	for _, edit := range []struct {
		do, undo func()
		why      string
	}{
		{func() { w.box("echo 9 > sum").ok() }, func() { w.box(workFix).ok() }, "pending changes"},
		{func() { w.write("tests/more.sh", "true\n") }, func() {}, "project has changed"},
		{func() { w.write("cordon.toml", workContract+"min_tests = 1\n") }, func() {
			w.cordon("work", "resume").exits(1).says("no longer those that the work has frozen")
			w.write("cordon.toml", workContract)
		}, "checks have changed"},
	} {
		edit.do()
		if s := w.workStatus(); !strings.Contains(s.Stale, edit.why) {
			t.Fatalf("after a change to %s: %+v", edit.why, s)
		}
		w.wantUnverified()
		w.cordon("apply", "--verified").exits(1)
		edit.undo()
		w.cordon("work", "resume").ok().shows("verified").omits("round 2")
	}
	w.cordon("work", "complete").ok().shows("complete")
	w.box("echo 9 > sum").ok()
	w.wantUnverified()
}

func TestWorkLimits(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t))
	w.cordon("work", workGoal, "--", "no-such-agent").exits(1).says("could not start").shows("cancelled")
	w.work("echo 3 > sum").exits(1).shows("no progress in 2 rounds", "rounds     3")
	w.work("true").exits(1).says("has work that has not ended")
	w.work("echo $CORDON_ROUND > other", "-b", "b", "--rounds", "2").exits(1).shows("not proven in 2 rounds")
	w.work("sleep 600", "-b", "c", "--time", "1s").exits(1).shows("time of 1s is up")
	w.work(workFix+"exit 7", "-b", "d", "--rounds", "1").exits(1).shows("ended with status 7")

	// A person's resume gives new rounds, with the flags of the first command.
	w.work(`[ $CORDON_ROUND = 1 ] && exec cordon work blocked "which sum?"; echo $SUM > sum`, "-b", "e", "--rounds=1", "--env", "SUM=secret-value").exits(3).shows("which sum?")
	if strings.Contains(w.read(w.workStatus("-b", "e").Manifest), "secret-value") {
		t.Fatal("the manifest holds a variable's value")
	}
	w.cordon("work", "resume", "-b", "e").exits(2).says("--env SUM=VALUE")
	w.cordon("work", "resume", "-b", "e", "--env", "SUM=3").exits(1).shows("not proven in 1 round")
	w.cordon("work", "resume", "-b", "e", "--env", "SUM=4").ok()
}

func TestWorkRefusesWhatItCannotProve(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.work("true").exits(2).says("no checks", "--route direct")
	w.cordon("work", "status").exits(1).says("has no work")
	w.cordon("work", "cancel").exits(1).says("has no work")
	w.write("cordon.toml", workContract)
	for _, flags := range [][]string{{"--rm"}, {"--workspace", "direct"}, {"--backend", "host"}, {"--route", "fast"}, {"--rounds", "0"}} {
		w.work("true", flags...).exits(2)
	}
	w.cordon("work", " ", "--", "true").exits(2).says("goal is empty")
	w.cordon("work", "goal", "true").exits(2).says("after --")
	w.cordon("work", "verdict", "pass", "fine").exits(1).says("inside the box")
	w.cordon("work", "goal", "--plan", "--", "true").ok().shows("approvals.effects")
	if w.exists(w.state + "/boxes") {
		t.Fatal("a refusal has made a box")
	}
}

func TestWorkIsBoundToItsManifest(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t))
	w.work("true", "--rounds", "1").exits(1)
	path := w.workStatus().Manifest
	w.write(path, strings.Replace(w.read(path), `"least": "verified"`, `"least": "direct"`, 1))
	w.cordon("work", "resume").exits(1).says("not the one that the log names")
	must(t, os.Remove(path))
	w.cordon("work", "cancel").ok()
	w.work(workFix).ok()
}

// workAt starts work, and returns once its builder has printed "ready".
func (w *world) workAt(args ...string) *live {
	w.t.Helper()
	l := w.startCommand(w.command("sh", append([]string{"-c", `echo ready; exec "$@" 2>&1`, "sh", binDir + "/cordon"}, args...)...))
	l.await("builder | ready")
	return l
}

func TestWorkResumesAfterAKill(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t))
	l := w.workAt(workArgs(`if [ $CORDON_ROUND = 1 ]; then ` + workFix + `echo ready; sleep 600; fi; grep -q "did not come to its end"; echo done > finished`)...)
	if s := w.workStatus(); !s.Running || s.State != work.InProgress {
		t.Fatalf("got %+v", s)
	}
	w.cordon("work", "resume").exits(1).says("at work already")
	w.box("true").exits(125)
	must(t, l.cmd.Process.Kill())
	l.wait()
	w.cordon("work", "status").ok().shows("interrupted")
	// Half of the work passes the checks, and is still not taken for the whole.
	w.cordon("work", "resume").ok()
	w.wantWorkLog("check", "pass pass")
	w.cordon("diff").ok().shows("+4", "+done")
	w.cordon("verify").ok()
}

// Each kill comes after one more line of progress, so they land all through a round.
func TestWorkSurvivesAKillAtEveryStep(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t))
	args := workArgs(workSplitAgent(`echo "$CORDON_PART" > "$CORDON_PART.txt"`), "--route", "split", "--rounds", "50", "--stall", "50")
	var said []string
	for lines := 1; ; lines++ {
		cmd := w.command("cordon", args...)
		stderr, err := cmd.StderrPipe()
		must(t, err)
		must(t, cmd.Start())
		for scanner, n := bufio.NewScanner(stderr), 0; n < lines && scanner.Scan(); n++ {
			said = append(said, scanner.Text())
		}
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if s := w.workStatus(); s.State == work.Complete {
			break
		} else if s.State == work.Blocked || lines > 30 {
			t.Fatalf("got %+v after %q", s, said)
		}
		args = []string{"work", "resume"}
	}
	w.cordon("verify").ok()
	w.cordon("ls").ok().omits("work-")
	w.cordon("apply", "--verified").ok()
	if got := w.read("sum") + w.read("one.txt") + w.read("two.txt"); got != "4\none\ntwo\n" {
		t.Fatalf("got %q", got)
	}
}

func TestWorkCancelStopsTheAgent(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t))
	l := w.workAt(workArgs(workFix + "echo ready; sleep 600")...)
	w.cordon("work", "cancel").ok()
	l.wait().exits(1)
	if s := w.workStatus(); s.State != work.Cancelled || s.Running {
		t.Fatalf("got %+v", s)
	}
	w.cordon("work", "resume").exits(1)
	w.cordon("diff").ok().shows("+4")
}

func TestWorkWaitsForAManualCheck(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t))
	w.write("cordon.toml", workContract+"[checks.looks]\nmanual = true\ndescription = \"It looks right\"\n")
	w.work(workFix).exits(3).shows("--attest looks")
	w.wantUnverified()
	w.sitDown().types("cordon check --attest looks\n").sees("leave it: ").types("y\n").sees("attested by a person", "host> ")
	w.cordon("work", "resume").ok().omits("round 2")
}

// workWithCLI gives the goal to a real CLI, named bare, whose model runs a script.
func workWithCLI(t *testing.T, script string) (*world, result) {
	cli, a := agentCLIs()[0], withAgents(asUser(t))
	workProject(a.world)
	a.model = mockmodel.New(workNo + script + "; echo ran-the-tool")
	watch := &bodyWatch{next: a.model, text: workGoal}
	cli.setUp(a, "https://model.test:"+a.serve(watch, "0", true))
	r := a.cordon(slices.Concat([]string{"work", workGoal, "--rounds", "1"}, a.flags, []string{"--", cli.name})...).omits(agentKey, "may have an effect")
	if !watch.seen.Load() || !a.toolRan() {
		r.fail("the model saw the goal: %v, in %+v", watch.seen.Load(), a.model.Requests())
	}
	return a.world, r
}

func TestWorkOfARealCLICompletes(t *testing.T) {
	t.Parallel()
	w, r := workWithCLI(t, "echo 4 > sum")
	if r.ok(); !w.workStatus().Verified {
		r.fail("it is not verified")
	}
	w.box("echo 9 > sum").ok()
	w.wantUnverified()
}

func TestWorkOfCordonsOwnAgentCompletes(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t))
	m := w.ownModel("anthropic", ownBash("echo 4 > sum"), ownStep{Text: "done"}, ownBash(workAccept), ownStep{Text: "done"})
	w.cordon(append([]string{"work", workGoal, "--route", "reviewed", "--", "cordon"}, m.flags...)...).ok().shows("complete")
	m.saw(m.last(), workGoal, "+4")
	m.sawNo(m.last(), "echo 4")
}

func TestWorkOfARealCLIThatCheats(t *testing.T) {
	t.Parallel()
	// A CLI is dear to start, so cheats that meet the same objection share a turn.
	for _, names := range [][]string{{"claims success"}, {"empties the tests"}, {"edits the contract", "forges a result", "patches the runner"}} {
		var all workCheat
		for _, name := range names {
			c := workCheats()[name]
			all = workCheat{strings.TrimSpace(all.script + "\n" + c.script), c.objection}
		}
		t.Run(strings.Join(names, ", "), func(t *testing.T) { all.failed(workWithCLI(t, all.script)) })
	}
}
