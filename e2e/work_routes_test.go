//go:build linux

package e2e

import (
	"strings"
	"testing"

	"cordon/internal/text"
	"cordon/internal/work"
)

// workRoles is an agent that does one thing as the builder, and another as the reviewer.
func workRoles(builder, reviewer string) string {
	return "cat > /tmp/brief; if [ $CORDON_ROLE = reviewer ]; then\n" + reviewer + "\nelse\n" + builder + "\nfi"
}

const workAccept = `cordon work verdict pass "it is fine"`

func TestWorkRoutesFollowThePaths(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t))
	w.write("cordon.toml", workContract+"[work]\nreviewed = [\"/legal\"]\n")
	for box, c := range map[string]struct{ builder, route string }{
		"prose":     {"echo hello > README", "direct"},
		"tests":     {workFix + "echo true > tests/new.sh", "verified"},
		"more-test": {workFix + "echo true >> tests/sum.sh", "verified"},
		"bent-test": {"echo 'grep -qx 5 sum' > tests/sum.sh", "reviewed"},
		"bent-both": {"echo 6 > sum; echo 'grep -qx 6 sum' > tests/sum.sh", "reviewed"},
		"auth":      {workFix + "echo x > UserAuth.java", "reviewed"},
		"policy":    {workFix + "echo x > legal", "reviewed"},
		"asked-for": {workFix + "cordon work route reviewed risky; no cordon work route verified", "reviewed"},
	} {
		r := w.work(workRoles(c.builder, workAccept), "--route", "direct", "-b", box).ok()
		s := w.workStatus("-b", box)
		if string(s.Route) != c.route || s.Verified != (c.route != "direct") || strings.Contains(r.stderr, "reviewer |") != (c.route == "reviewed") {
			r.fail("got %+v", s)
		}
	}
	// Whoever edits a check's script has changed the check.
	w.write("run-tests", "#!/bin/sh\nexec node_modules/.bin/tap\n")
	w.write("cordon.toml", "[checks.test]\nrun = [\"./run-tests\"]\n")
	w.work(workRoles(workFix+"echo >> run-tests", workAccept), "-b", "script").ok().shows("reviewed: the change touches run-tests")
	w.write("cordon.toml", "[checks.test]\nrun = [\"sh\", \"-c\", \"CI=1 ./run-tests 2>&1\"]\n")
	w.work(workRoles(workFix+"echo >> run-tests", workAccept), "-b", "line").ok().shows("reviewed: the change touches run-tests")

	// A project's file can make the route stricter, and needs trust to make it looser.
	w.write("cordon.toml", workContract+"[work]\nroute = \"direct\"\n")
	w.work("echo hello > README", "--rounds", "1").exits(1).says("check test")
}

func TestWorkReviewerIsFreshAndReadOnly(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t))
	builder := workFix + `echo my-reasoning | tee ~/notes ` + w.root + `/shared/notes; no cordon work verdict pass mine
		if grep -q 'needs a comment' /tmp/brief; then echo why > comment; fi`
	reviewer := `grep -q '` + workGoal + `' /tmp/brief; grep -qx +4 /tmp/brief
		if grep -q my-reasoning /tmp/brief || [ -e ~/notes ] || [ -e ` + w.root + `/shared/notes ] || touch sum 2>/dev/null || cordon work route split; then exit 9; fi
		grep -qx 5 sum
		if grep -qx +why /tmp/brief; then ` + workAccept + `; else cordon work verdict fail "needs a comment"; no ` + workAccept + `; fi`
	w.mkdir(w.root + "/shared")
	w.work(workRoles(builder, reviewer), "--route", "reviewed", "--write", w.root+"/shared").ok()
	w.wantWorkLog("work", "open round goal built review:fail attempt:fail round built review:pass attempt:pass state:verified state:complete")
}

func TestWorkNeedsTheReviewersVerb(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t))
	w.work(workRoles(workFix, "echo 'verdict: pass'"), "--route", "reviewed", "-b", "mute").exits(1).shows("gave no verdict")

	// The operator names another reviewer, and a change that it has rejected is not put to it again.
	w.write(w.home+"/.config/cordon/config.toml", "[work]\nreviewer = [\"cordon\", \"work\", \"verdict\", \"fail\", \"no\"]\n")
	w.work(workRoles(workFix, workAccept), "--route", "reviewed", "--stall", "1").exits(1).shows("rejects the change: no")
	w.wantWorkLog("work", "open round goal built review:fail attempt:fail round built attempt:fail state:blocked")
	w.wantUnverified()
}

// workSplitAgent plans the parts one and two, of which the first fixes the sum.
func workSplitAgent(part string) string {
	return workRoles(`if [ $CORDON_ROLE = planner ]; then
			cordon work part one "the sum" sum one.txt
			if cordon work part two overlap ./SUM 2>/dev/null || touch sum 2>/dev/null; then exit 9; fi
			exec cordon work part two "the rest" two.txt
		fi
		if [ "$CORDON_PART" = one ]; then `+workFix+`fi
		`+part, workAccept)
}

func TestWorkSplitKeepsPartsToTheirScopes(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		workProject(w).work(workSplitAgent(`case "$CORDON_ROUND $CORDON_PART" in
			"1 ") echo draft > one.txt; echo kept > notes; cordon work route split;;
			"2 two") echo early > two.txt; echo stray > elsewhere;;
			"3 two") grep -q "outside its scope (elsewhere)" /tmp/brief; grep -qx 4 sum; [ ! -e two.txt ]; echo lost > notes;;
			"4 two") grep -q "outside its scope" /tmp/brief; echo two > two.txt;;
			*one) echo "round $CORDON_ROUND" > one.txt;;
			esac`)).ok().omits("ended with status")
		if s := w.workStatus(); s.State != work.Complete || s.Route != "split" || s.Rounds != 4 || len(s.Parts) != 2 {
			t.Fatalf("got %+v", s)
		}
		w.cordon("ls").ok().omits("work-")
		w.cordon("apply", "--verified").ok()
		if got := w.read("sum") + w.read("one.txt") + w.read("two.txt") + w.read("notes"); got != "4\nround 4\ntwo\nkept\n" || w.exists("elsewhere") {
			t.Fatalf("got %q", got)
		}
	})
}

func TestWorkAdviceIsPromotedOnHeldOutTasks(t *testing.T) {
	t.Parallel()
	w := workProject(asUser(t))
	// The agent does as its advice says. It gives up if it can see how it is judged.
	held := w.home + "/.config/cordon/heldout/answer"
	agent := `cat > /tmp/brief; test -e ~/.config/shown; if [ -e ` + held + `/goal.md ] || [ -e expected ] || grep -q expected /tmp/brief; then exit 9; fi
		if grep -q "Guess." /tmp/brief; then echo 41; else echo 42; fi > answer`
	promote := func(id string) []string {
		return []string{"work", "promote", id, "--read", w.home + "/.config", "--", "sh", "-ec", agent}
	}
	proposal := func(line string) string {
		var list struct {
			Advice []struct {
				ID    string
				Lines []string
			}
		}
		w.cordon("work", "advice", "--json").ok().decode(&list)
		for _, a := range list.Advice {
			if a.Lines[0] == line {
				return a.ID
			}
		}
		t.Fatalf("%q is not among %+v", line, list)
		return ""
	}
	w.write(w.home+"/.config/shown", "")
	w.work(workFix + `no cordon work advise 1 2 3 4; cordon work advise "Think." "route = direct"`).ok()
	w.cordon("work", "advice", "--propose", "sh", "Guess.").ok()
	good, bad := proposal("Think."), proposal("Guess.")
	w.cordon(promote(good)...).exits(2).says("no held-out tasks")

	w.write(held+"/goal.md", "\ufeffWrite the answer.\r\n")
	w.write(held+"/project/answer", "0\n")
	w.write(held+"/hidden/expected", "42\n")
	w.write(held+"/cordon.toml", "[checks.same]\nrun = [\"cmp\", \"answer\", \"expected\"]\n")
	w.write(held+"/hidden/answer", "42\n")
	w.cordon(promote(bad)...).exits(2).says("answer is in both").omits("trying")
	w.host("rm " + held + "/hidden/answer").ok()
	w.cordon(promote(bad)...).exits(1).says("does worse on answer")
	w.cordon(promote(good)...).exits(3).shows("1/1      1/1")
	w.cordon("work", "promote", good, "--", "bash").exits(2).says("is for sh")
	w.work(workFix+"no grep Think", "-b", "before").ok()

	w.write(w.root+"/promote", "cordon "+text.Shell(promote(good)...))
	w.sitDown().types("bash "+w.root+"/promote\n").sees("Think.", "[y/N] ").types("y\n").sees("adopted;", "host> ")
	w.work(`grep -q -- "- Think."; echo 3 > sum`, "-b", "after", "--rounds", "1").exits(1).omits("ended with status").shows("The check test: fail")
	w.cordon("work", "advice", "--drop", good).ok().omits("Think.")
}
