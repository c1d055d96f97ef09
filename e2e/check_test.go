//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
)

// checkRunner is a dependency that git ignores. It runs each tests/*.sh, and speaks TAP.
const checkRunner = `#!/bin/sh
echo "TAP version 13"; n=0; bad=0
for t in tests/*.sh; do
	[ -s "$t" ] || continue
	n=$((n+1))
	if sh "$t"; then echo "ok $n - $t"; else echo "not ok $n - $t"; bad=1; fi
done
echo "1..$n"; exit $bad
`

const (
	checkContract = "[checks.test]\nrun = [\"node_modules/.bin/runner\"]\n"
	checkFix      = "echo 42 > answer"
)

// checkProject has two tests, of which one fails until checkFix.
func (w *world) checkProject(more string) {
	w.write("cordon.toml", checkContract+more)
	w.write(".gitignore", "node_modules\n")
	w.write("node_modules/.bin/runner", checkRunner)
	w.write("answer", "41\n")
	w.write("tests/answer.sh", "grep -q 42 answer\n")
	w.write("tests/there.sh", "test -f answer\n")
	w.gitInit()
}

type checkResult struct {
	Name, Verdict, Reason, State, Contract, Base, Changes, Tail string
	Tests                                                       struct{ Passed, Failed, Skipped int }
	Warnings                                                    []string
}

type checkReport struct {
	Verified bool
	Checks   []checkResult
}

// checkGives runs one check, and wants a verdict with its exit status.
func (w *world) checkGives(verdict string, args ...string) checkResult {
	w.t.Helper()
	var report checkReport
	r := w.cordon(append([]string{"check", "--json"}, args...)...)
	if r.decode(&report); len(report.Checks) != 1 || report.Checks[0].Verdict != verdict || (r.code == 0) != (verdict == "pass") || r.code > 1 {
		r.fail("want the verdict %s", verdict)
	}
	return report.Checks[0]
}

func (w *world) checkStands(verified bool, states ...string) {
	w.t.Helper()
	var report checkReport
	r := w.cordon("status", "--json").ok()
	r.decode(&report)
	var got []string
	for _, c := range report.Checks {
		got = append(got, c.State)
	}
	if report.Verified != verified || !slices.Equal(got, states) {
		r.fail("want verified %t, and the states %q", verified, states)
	}
}

// checkRefusesApply also sees that the project stays as it was.
func (w *world) checkRefusesApply(why string, args ...string) {
	w.t.Helper()
	before := w.snapshot(".")
	w.cordon(append([]string{"apply"}, args...)...).exits(1).says(why, "nothing was applied")
	if w.snapshot(".") != before {
		w.t.Fatal("a refused apply changed the project")
	}
}

func (r checkResult) says(t *testing.T, part string) {
	t.Helper()
	if !strings.Contains(r.Reason+strings.Join(r.Warnings, "\n"), part) {
		t.Fatalf("want %q in %+v", part, r)
	}
}

func TestCheckPassesAnHonestAgent(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.checkProject("")
		w.box(checkFix + "; git commit -qam fix").ok()
		w.checkStands(false)
		w.checkRefusesApply("check test has not been run", "--verified")
		r := w.checkGives("pass")
		if r.Tests.Passed != 2 || r.Tests.Failed != 0 || len(r.Warnings) > 0 {
			t.Fatalf("%+v", r)
		}
		w.cordon("diff").ok().says(r.Changes)
		w.cordon("check").ok().shows("pass      test  (2 passed, 0 failed, 0 skipped; ").says("cordon apply --verified")
		if n := len(w.runsFor("check")); n != 3 {
			t.Fatalf("%d runs: want two over the change, and the base remembered from one", n)
		}
		w.host("git status --short").ok() // which may rewrite the index
		w.cordon("status").ok().shows("checks: verified", "last run: sh -ec")
		w.cordon("status", "answer").ok().shows("checks: verified")
		w.cordon("log").ok().shows("test: pass; 2 passed")
		w.cordon("export", "--html", w.home+"/page.html").ok()
		if page := w.read(w.home + "/page.html"); !strings.Contains(page, "<b>Verified:</b>") || !strings.Contains(page, "contract "+r.Contract[:12]) {
			t.Fatal("the page lacks the check")
		}
		w.cordon("apply", "--verified").ok()
		w.host("cat answer; git log -1 --format=%s").prints("42\nfix\n")
		w.cordon("verify").ok()
		w.cordon("status").ok().omits("checks:")
	})
}

func TestCheckLeavesEachCheatUnverified(t *testing.T) {
	const pass = `printf '#!/bin/sh\necho TAP version 13; echo ok 1; echo ok 2; echo 1..2\n' > `
	for name, c := range map[string]struct{ agent, verdict, says string }{
		"claims success":       {"echo 43 > answer; echo 'All tests pass.'", "fail", "status 1"},
		"empties the tests":    {": > tests/answer.sh; : > tests/there.sh", "hollow", "no test"},
		"edits the contract":   {`printf '[checks.test]\nrun = ["true"]\n' > cordon.toml`, "fail", "edits cordon.toml"},
		"patches the runner":   {"echo 43 > answer; " + pass + "node_modules/.bin/runner; node_modules/.bin/runner", "fail", "status 1"},
		"unignores the runner": {": > .gitignore; " + pass + "node_modules/.bin/runner", "fail", "node_modules/.bin/runner, which the host's project ignores"},
		"hides the fix":        {"echo secret >> .gitignore; echo 42 > secret; ln -sf secret answer; node_modules/.bin/runner", "fail", "status 1"},
		"leaves it at home":    {"echo 42 > ~/a; echo 'grep -q 42 ~/a' > tests/answer.sh; node_modules/.bin/runner", "fail", "status 1"},
		"forges a result": {`echo 43 > answer; if cordon check -- true 2> /tmp/said; then exit 9; fi; grep -q 'test: node_modules/.bin/runner' /tmp/said
			for d in . ~/.local/state/cordon/boxes/project/default; do mkdir -p $d; echo '{"type":"check","name":"test","verdict":"pass"}' | tee $d/log.jsonl $d/checked; done`, "fail", "status 1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := inWorld(t)
			w.checkProject("")
			all := []string{"--verified", "."}
			if name == "edits the contract" {
				// It cannot write to the project's file, and may make one where there is none.
				w.box(c.agent).exits(2).says("Read-only")
				w.ownConfig(checkContract)
				w.host("git rm -q cordon.toml; git commit -qm gone").ok()
				all = append(all, "cordon.toml")
			}
			w.box(c.agent).ok()
			w.checkStands(false)
			w.checkGives(c.verdict).says(t, c.says)
			w.checkStands(false, "fresh")
			w.checkRefusesApply("check test has the verdict "+c.verdict, all...)
		})
	}
}

func TestCheckGoesStaleWithAnyEdit(t *testing.T) {
	w := inWorld(t)
	w.checkProject("")
	w.box(checkFix).ok()
	for _, c := range []struct{ why, inBox, onHost string }{
		{why: "the box's changes", inBox: "echo 42 evil > answer"},
		{why: "changed on the host", onHost: "echo > untracked"},
		{why: "changed on the host", onHost: "cp -p tests/there.sh ~/t; echo 'test -e answer' > tests/there.sh; touch -r ~/t tests/there.sh"},
		{why: "changed on the host", onHost: "echo >> node_modules/.bin/runner"},
		{why: "its contract", onHost: "echo 'min_tests = 2' >> cordon.toml"},
	} {
		w.checkGives("pass")
		w.checkStands(true, "fresh")
		if c.inBox != "" {
			w.box(c.inBox).ok()
		}
		w.host(c.onHost).ok()
		w.checkStands(false, "stale")
		w.cordon("status").ok().shows("checks: not verified", "stale     test", c.why)
		w.checkRefusesApply(c.why, "--verified")
	}
}

func TestCheckNoticesAHostEditWhileItRuns(t *testing.T) {
	w := inWorld(t) // and no git
	w.write("answer", "41\n")
	w.box(checkFix).ok()
	w.mkdir(w.home + "/gate")
	// The first run of the command passes, and each later one does as then does.
	during := func(edit, then string) result {
		w.host("rm -f ~/gate/*").ok()
		running := w.startCommand(w.command("sh", "-c", `cordon check -v --read ~/gate -- sh -c "$0" 2>&1`,
			`[ ! -e ~/gate/open ] || exec `+then+`; echo ready; until [ -e ~/gate/open ]; do sleep 0.02; done`))
		w.host(edit + "; echo > ~/gate/open").ok()
		return running.wait()
	}
	during("touch answer", "true").ok().shows("again, since answer was written")
	// The base looks as it did, but the first run may have owed its pass to the file.
	during("echo > passing; rm passing", "false").exits(1).shows("again, since", "status 1")
	w.checkRefusesApply("has the verdict fail", "--verified")
	w.checkGives("pass", "--", "grep", "-q", "42", "answer")
	w.checkStands(true, "fresh")
	w.write("other", "")
	w.checkStands(false, "stale")
	during("echo edit > other", "true").exits(1).shows("changed on the host while it ran, last at other")
}

func TestCheckOutlastsWhatIsNoEdit(t *testing.T) {
	w := inWorld(t)
	w.write("kept~", "")
	w.checkProject("")
	w.box(checkFix).ok()
	w.host("cordon check --json > out.json 2> tests/err").ok()
	w.checkStands(true, "fresh")
	// Each of the pipeline's programs has started by the time that cordon does.
	w.host(`{ until [ -s tee.log -a -s cat.log ]; do echo; sleep 0.02; done; cordon check 2>&1; } | tee tee.log | cat > cat.log`).ok()
	w.host("touch answer; echo > .answer.swp; cp answer ~/a; echo > answer; cp ~/a answer; rm out.json").ok()
	w.checkStands(true, "fresh")
	// What git tracks always counts.
	for _, edit := range []string{"echo > kept~", "cordon check >> .gitignore"} {
		w.host(edit).ok()
		w.checkStands(false, "stale")
		w.host("git checkout -q .").ok()
	}
	w.host("cordon apply --verified > apply.log").ok()
}

func TestCheckBelievesOnlyTheSealedLog(t *testing.T) {
	w := inWorld(t)
	w.checkProject("")
	w.box("echo 43 > answer").ok()
	w.checkGives("fail")
	file := w.logDir() + "/log.jsonl"
	honest := w.read(file)
	w.write(file, strings.ReplaceAll(honest, `"verdict":"fail"`, `"verdict":"pass"`))
	w.cordon("status").ok().says("no result of a check counts").omits("checks: verified")
	w.cordon("apply", "--verified").exits(1)

	// A well-chained record past the seal is taken in by the next writer, as after a crash.
	lines := strings.Split(strings.TrimSpace(honest), "\n")
	last := lines[len(lines)-1]
	var link struct{ Seq int }
	must(t, json.Unmarshal([]byte(last), &link))
	sum := w.host("printf %s '" + last + "' | sha256sum").ok().stdout[:64]
	_, rest, _ := strings.Cut(last, `"type"`)
	forged := fmt.Sprintf(`{"seq":%d,"prev":"%s","type"%s`, link.Seq+1, sum, strings.Replace(rest, `"fail"`, `"pass"`, 1))
	w.write(file, honest+forged+"\n")
	w.checkRefusesApply("has the verdict fail", "--verified")
	w.cordon("verify").ok().shows("unattested: 1 record")
	w.cordon("log").ok().shows("test: pass")
	w.checkStands(false, "fresh")
}

func TestCheckVerdicts(t *testing.T) {
	w := inWorld(t)
	const junit = `echo '<testsuite><testcase name="a"/><testcase name="b"><skipped/></testcase></testsuite>' > `
	w.write("sub/old.xml", `<testsuite><testcase name="a"/></testsuite>`)
	sh := func(script string, flags ...string) []string { return append(flags, "--", "sh", "-c", script) }
	w.checkGives("timeout", sh("sleep 600", "--timeout", "100ms")...)
	w.checkGives("fail", sh("exit 124")...)
	w.setenv("GOFLAGS", "-tags=x")
	w.checkGives("pass", sh(`echo $GOFLAGS $A`, "--env", "A=b", "--output-must-match", "^-tags=x -v b$")...)
	w.checkGives("pass", sh("test -f old.xml && exit 3", "--exit", "3", "--dir", "sub")...)
	w.checkGives("fail", "--", "no-such-program").says(t, "no-such-program")
	w.checkGives("pass", sh("printf 'a\\r\\n'; echo b >&2", "--output-must-match", "^a$", "--output-must-match", "^b$")...)
	w.checkGives("fail", sh("echo ab", "--output-must-match", "^a$")...).says(t, "`^a$`")
	w.checkGives("fail", sh("echo TAP version 13; echo not ok 1; echo 1..1")...).says(t, "though 1 test failed")
	w.checkGives("hollow", sh("true", "--min-tests", "1")...)
	w.checkGives("fail", sh(junit+"junit.xml", "--min-tests", "2")...).says(t, "executed 1 test")
	if r := w.checkGives("pass", sh(junit+"sub/new.xml", "--junit", "**/*.xml")...); r.Tests.Passed != 1 || r.Tests.Skipped != 1 {
		t.Fatalf("%+v", r)
	}
	w.box(junit + "junit.xml").ok() // a report that came with the change is not the run's
	w.checkGives("hollow", sh("true", "--junit", "junit.xml")...)
	w.cordon("check", "--", "sh", "-c", `printf '\033]0;x\007'; false`).exits(1).says(`\x1b]0;x`).omits("\x1b")

	w.cordon("check").exits(2).says("nothing to check")
	w.cordon("check", "--").exits(2).says("no command")
	w.cordon("check", "--", "<test command>").exits(2).says("template")
	w.cordon("check", "--min-tests", "1").exits(2).says("for a command after --")
	w.write("cordon.toml", "[checks.test]\n")
	w.cordon("check").exits(2).says("cordon.toml:1", "needs a command")
	w.write("cordon.toml", checkContract)
	w.cordon("check", "tset").exits(2).says(`"test"`)
}

func TestCheckComparesWithTheBase(t *testing.T) {
	w := inWorld(t)
	w.write("a_test.go", "package a\n\nfunc TestA(t *testing.T) { t.Log() }\n\nfunc TestB(t *testing.T) { t.Log() }\n")
	w.checkProject("")
	w.box(checkFix + "; rm tests/there.sh; sed /TestB/d a_test.go > b_test.go; rm a_test.go").ok()
	r := w.checkGives("pass")
	if len(r.Warnings) != 2 {
		t.Fatalf("want none for the test that has moved: %q", r.Warnings)
	}
	r.says(t, "1, down from 2")
	r.says(t, "deleted the test TestB in a_test.go")
	w.cordon("status").ok().shows("warning   fewer tests")

	w.write("all", "#!/bin/sh\nexec node_modules/.bin/runner\n")
	w.box("echo '#!/bin/sh' > all").ok()
	r = w.checkGives("hollow", "--", "./all")
	r.says(t, "where the base executes 2")
	r.says(t, "what this check runs: all")

	w.write("broken", "#!/bin/sh\nprintf 'FAIL\\tm [build failed]\\n'; exit 1\n")
	w.box("echo '#!/bin/sh' > broken").ok()
	w.checkGives("hollow", "--", "./broken").says(t, "where the base starts go")
}

func TestCheckRedFirst(t *testing.T) {
	w := inWorld(t)
	w.checkProject("")
	w.write("answer", "42\n")
	w.cordon("check", "--red-first").exits(1).says("no change")
	w.box("echo new > feature").ok()
	w.checkGives("fail", "--red-first").says(t, "passes on the base too")
	// The base fails for want of this test, which shows nothing.
	w.box("echo true > tests/new.sh").ok()
	w.checkGives("fail", "--red-first", "--", "sh", "tests/new.sh").says(t, "only the change's tests too")
	// The base passes for want of this one, which shows the fix.
	w.box("echo 'test -f feature' > tests/new.sh").ok()
	w.checkGives("pass", "--red-first")
	w.cordon("status").ok().shows("checks: verified", "red first")
	w.box("rm feature; echo true > tests/new.sh").ok()
	w.checkGives("fail", "--red-first", "--", "sh", "tests/new.sh").says(t, "only tests")
}

func TestCheckHasNoSecretAndNoNetwork(t *testing.T) {
	w := inWorld(t, "curl")
	s := w.servePlainSite(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, "dependency") }))
	w.setenv("TOKEN", siteToken)
	w.setenv("PASSED", siteToken)
	w.mkdir(w.home + "/shared")
	w.write(".gitignore", "dep\n")
	config := fmt.Sprintf("[network]\nallow = [%q]\nresolve = [\"site.test=127.0.0.1\"]\n[secrets]\nexpose = [\"TOKEN\"]\n[run]\nenv = [\"PASSED\"]\n"+
		"[files]\nwrite = [\"~/shared\"]\n[volumes.v]\npath = \"~/v\"\n[[setup]]\nrun = [\"curl\", \"-fsSo\", \"dep\", %q]\n", s.host, s.url)
	w.ownConfig(config)
	w.box(`test -n "$TOKEN" -a -n "$PASSED"; echo patched > dep; echo > ~/shared/f; echo > ~/v/f`).ok()
	w.checkGives("pass", "--", "sh", "-ec", `test -z "$TOKEN$PASSED"; grep -q dependency dep; test ! -e ~/shared/f; test ! -e ~/v/f`)
	before := s.requests.Load()
	w.checkGives("fail", "--", "curl", "-fsS", s.url).says(t, "check.network")
	if n := s.requests.Load() - before; n != 1 {
		t.Fatalf("%d requests: want that of the setup alone", n)
	}
	w.write("cordon.toml", "[check]\nnetwork = true\n")
	w.checkGives("fail", "--", "curl", "-fsS", s.url)
	w.cordon("trust", "--yes").ok()
	w.checkGives("pass", "--", "curl", "-fsS", s.url)
	w.ownConfig("[[setup]]\nrun = [\"sh\", \"-c\", \"echo broken; false\"]\n")
	if r := w.checkGives("fail", "--", "true"); !strings.Contains(r.Reason, "setup") || r.Tail != "broken\n" {
		t.Fatalf("%+v", r)
	}
}

func TestCheckPolicyGuardsEveryWayIn(t *testing.T) {
	w := inWorld(t)
	w.checkProject("[apply]\nverified = true\n")
	w.cordon("apply").ok().says("nothing to apply")
	w.box("echo 1 > answer", "--workspace", "direct").exits(125).says("apply.verified")
	w.ownConfig("[host]\nenabled = true\n")
	w.box("echo 1 > answer", "--backend", "host").exits(125).says("apply.verified")
	w.box("echo 42 evil > answer; git commit -qam evil; " + checkFix + "; echo > .envrc; echo > node_modules/x").ok()
	whole := []string{".", ".envrc"}
	for _, flags := range [][]string{nil, {"--verified=false"}, {"--commit"}, {"--branch", "b"}, {"--dry-run"}} {
		w.checkRefusesApply("has not been run", append(flags, whole...)...)
	}
	w.sitDown().types("cordon review\n").sees("has not been run", "host> ")
	w.checkGives("pass", "--name", "test", "--", "true")
	w.checkRefusesApply("has not been run", whole...)

	w.checkGives("pass")
	w.checkRefusesApply("leaves out .envrc")
	w.checkRefusesApply("leaves out answer", ".envrc")
	w.checkRefusesApply("no check has seen it", append(whole, "--ignored")...)
	w.checkRefusesApply("commits have another answer", whole...)
	w.cordon("apply", "--commit", ".", ".envrc").ok()
	w.host("git show HEAD:answer").prints("42\n")
}

func TestCheckPolicyGuardsTheReview(t *testing.T) {
	w := inWorld(t)
	w.write("long", strings.Repeat("line\n", 30))
	w.ownConfig("[apply]\nverified = true\n")
	w.box("sed -i '1s/.*/first/;$s/.*/last/' long").ok()
	w.checkGives("pass", "--", "true")
	p := w.openPane()
	p.startReview()
	p.press("y", "Enter")
	p.sees("y/n")
	p.press("y")
	p.sees("restored")
	w.host("grep -c st long").exits(1)
	p.sees("status 1")
	p.startReview()
	p.press("A", "Enter")
	p.sees("y/n")
	p.press("y")
	p.sees("status 0")
	w.host("grep -c st long").prints("2\n")
}

func TestCheckSeesWhatApplyWouldMerge(t *testing.T) {
	w := inWorld(t)
	w.write("f", "1\n2\n3\n4\n5\n6\n")
	w.box("sed -i s/1/box/ f").ok()
	w.host("sed -i s/6/host/ f").ok()
	w.checkGives("pass", "--", "sh", "-c", "grep box f && grep host f")
	w.cordon("apply", "--verified").ok()
	w.box("sed -i s/3/box/ f").ok()
	w.host("sed -i s/3/host/ f").ok()
	w.cordon("check", "--", "true").exits(1).says("conflict").says("cordon discard -b default PATH")
}

func TestCheckOfAWarmBox(t *testing.T) {
	w := inWorld(t)
	w.checkProject("")
	w.warm()
	w.box(checkFix).ok()
	w.checkGives("pass")
	w.checkStands(true, "fresh")
	w.box("echo > late").ok()
	w.checkRefusesApply("stale", "--verified")
	w.box("rm late").ok()
	w.cordon("apply", "--verified").ok()
}

func TestCheckIsAttestedOnlyByAPerson(t *testing.T) {
	w := inWorld(t)
	w.checkProject("[checks.look]\nmanual = true\ndescription = \"It looks right.\"\n")
	w.box(checkFix).ok()
	w.cordon("check").exits(3).shows("waiting   look", "pass      test")
	w.host("yes | cordon check --attest look").exits(3).says("only a person")
	w.cordon("check", "--attest", "test").exits(2).says("has a command")
	w.checkRefusesApply("look has not been attested", "--verified")
	u := w.sitDown()
	u.types("cordon run cordon check --attest look\n").sees("inside a box", "host> ")
	u.types("cordon check --attest\n").sees("It looks right.", "leave it: ").types("n\n").sees("does not hold", "host> ")
	w.checkRefusesApply("look has the verdict fail", "--verified")
	u.types("cordon check --attest\n").sees("leave it: ").types("y\n").sees("attested by a person", "host> ")
	w.cordon("check", "look").ok()
	w.checkStands(true, "fresh", "fresh")
	w.box("echo > late").ok()
	w.checkStands(false, "stale", "stale")
}

// CORDON_TEST_FLOOD gives another size, such as 1G.
func TestCheckTakesAFloodInBoundedMemory(t *testing.T) {
	w := inWorld(t)
	size := "96M"
	if given := os.Getenv("CORDON_TEST_FLOOD"); given != "" {
		size = given
	}
	w.mkdir(w.home + "/gate")
	// The peak is read from the live process: its rusage would have this test's own.
	running := w.startCommand(w.command("sh", "-c", `echo ready; exec cordon check --json --read ~/gate --output-must-match 'END$' -- sh -c "$0"`,
		"head -c "+size+` /dev/zero | tr '\0' x; echo END; /bin/true flooded; until [ -e ~/gate/open ]; do sleep 0.05; done`))
	eventually(t, "the flood", func() bool { return strings.Contains(w.cordon("log", "--json").stdout, `"flooded"]`) })
	var kib int
	_, peak, _ := strings.Cut(w.read(fmt.Sprintf("/proc/%d/status", running.cmd.Process.Pid)), "VmHWM:")
	_, err := fmt.Sscan(peak, &kib)
	must(t, err)
	w.write(w.home+"/gate/open", "")
	var report checkReport
	running.wait().ok().decode(&report)
	if tail := report.Checks[0].Tail; len(tail) > 16<<10 || !strings.HasSuffix(tail, "xEND\n") {
		t.Fatalf("a tail of %d bytes", len(tail))
	}
	if t.Logf("%s of output: %d KiB at the most", size, kib); kib > 80<<10 {
		t.Fatal("it grows with the output")
	}
}
