//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

const (
	// patient makes questions wait, although the run has no terminal.
	patient     = "[approvals]\ntimeout = \"1h\"\n"
	askUnlisted = "[network]\nunlisted = \"ask\"\n"
	// tryURL prints the body, or "refused".
	tryURL = `try() { curl -fsS "$@" || echo refused; }; `
)

// askingSite is a world with that configuration, and a site that says "served".
func askingSite(w *world, config ...string) *site {
	testenv.Program(w.t, "curl")
	w.operatorSays(strings.Join(config, ""))
	return w.servePlainSite(saying("served\n"))
}

func (s *site) wantRequests(t *testing.T, want int32) {
	t.Helper()
	if got := s.requests.Load(); got != want {
		t.Fatalf("the site got %d requests, want %d", got, want)
	}
}

type waitingQuestion struct {
	ID, Digest, Action, Subject, Box, Match string
	Waiting                                 int
}

func (w *world) waitingNow(flags ...string) (list struct{ Questions, Drops []waitingQuestion }) {
	w.t.Helper()
	w.cordon(append([]string{"approve", "--json"}, flags...)...).ok().decode(&list)
	return list
}

// nextQuestion waits until there is one question, for which n actions wait.
func (w *world) nextQuestion(subject string, n int) (q waitingQuestion) {
	w.t.Helper()
	eventually(w.t, "a question about "+subject, func() bool {
		list := w.waitingNow().Questions
		if len(list) == 1 {
			q = list[0]
		}
		return q.Subject == subject && q.Waiting == n
	})
	return q
}

// wantTrail wants exactly these records of approvals and network use, in order.
func (w *world) wantTrail(want ...string) {
	w.t.Helper()
	var got []string
	for line := range strings.Lines(w.cordon("log", "--json").ok().stdout) {
		var r struct {
			Type, By, Action  string
			Allowed, Restored bool
		}
		switch must(w.t, json.Unmarshal([]byte(line), &r)); r.Type {
		case "question", "allow", "apply":
			got = append(got, r.Type)
		case "answer":
			got = append(got, fmt.Sprint(r.By, " ", r.Allowed))
		case "network":
			got = append(got, fmt.Sprint("network ", r.Allowed))
		case "drop":
			got = append(got, map[bool]string{false: "drop ", true: "restore "}[r.Restored]+r.Action)
		}
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the log has %q, want %q", got, want)
	}
	w.cordon("verify").ok()
}

func TestApproveOnceThenDeny(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		s := askingSite(w, patient, askUnlisted)
		for i, way := range []string{"", unproxied} {
			run := w.start(way+tryURL+`echo ready; try $URL; try $URL`, s.known()...)
			first := w.nextQuestion(s.host, 1)
			w.cordon("approve").ok().shows(first.ID, s.host, "no rule names it")
			s.wantRequests(t, int32(i))
			w.cordon("approve", first.ID).ok().says("allowed once")
			run.await("served")
			second := w.nextQuestion(s.host, 1)
			w.cordon("approve", first.ID).exits(1).says("no question")
			w.cordon("approve", second.ID, "--deny").ok()
			run.wait().ok().prints("refused\n").says("the user said no").omits(first.ID, second.ID)
			s.wantRequests(t, int32(i+1))
		}
		round := []string{"question", "person true", "network true", "question", "person false", "network false"}
		w.wantTrail(slices.Concat(round, round)...)
	})
}

func TestAQuestionPausesOnlyItsOwnAction(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	s := askingSite(w, patient, policyRule("ask", "network", "site.test:*"))
	run := w.start(tryURL+`try $URL & (`+unproxied+`try $URL) & try -p $URL &
		echo ready; read x; try http://other.test:`+s.port+`; wait; try $URL`,
		s.known("-b", "side", "--allow", "*.test:*", "--resolve", "other.test=127.0.0.1")...)
	q := w.nextQuestion(s.host, 3)
	if q.Box != "side" || len(w.waitingNow("-b", "default").Questions) != 0 {
		t.Fatalf("the question is in box %q", q.Box)
	}
	_, _ = fmt.Fprintln(run.stdin)
	run.await("served")
	s.wantRequests(t, 1)
	w.cordon("approve", q.ID, "--run").ok()
	run.wait().ok().prints(strings.Repeat("served\n", 4))
}

func TestAlwaysLastsUntilRevokedAndNeverBeatsADeny(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	s := askingSite(w, patient, askUnlisted)
	run := w.start(tryURL+`echo ready; try $URL`, s.known()...)
	w.cordon("approve", w.nextQuestion(s.host, 1).ID, "--always").ok()
	run.wait().prints("served\n")

	w.operatorSays(askUnlisted)
	fetch := func(flags ...string) result { return w.box(tryURL+`try $URL`, s.known(flags...)...).ok() }
	fetch().prints("served\n")
	fetch("--deny", "site.test").prints("refused\n").says("denied by")
	w.wantTrail("question", "person true", "network true", "question", "remembered true", "network true", "network false")
	w.dir = w.home + "/src/other"
	w.mkdir(w.dir)
	fetch().prints("refused\n")
	w.dir = w.project

	var list struct{ Always []waitingQuestion }
	w.cordon("approve", "--list", "--json").ok().decode(&list)
	w.cordon("approve", "--list").ok().shows(list.Always[0].ID, s.host)
	w.cordon("approve", "--revoke", list.Always[0].ID, "--json").ok().printsJSON(`{"removed":["` + list.Always[0].ID + `"]}`)
	w.cordon("approve", "--revoke", list.Always[0].ID).exits(1)
	fetch().prints("refused\n")
	s.wantRequests(t, 2)
}

func TestWithNobodyToAskTheAnswerIsNoAtOnce(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	s := askingSite(w, askUnlisted)
	w.box(tryURL+`try $URL; `+unproxied+`try $URL`, s.known()...).ok().prints("refused\nrefused\n").
		says(s.host+", 2 times", "nobody to ask", "--allow "+s.host)
	var status struct {
		LastRun struct {
			Questions []struct{ Subject, By string }
		} `json:"last_run"`
	}
	r := w.cordon("status", "--json").ok()
	if r.decode(&status); fmt.Sprint(status.LastRun.Questions) != "[{"+s.host+" nobody}]" {
		r.fail("want the question")
	}
	w.cordon("status").ok().shows("nobody to ask")

	w.operatorSays(askUnlisted + "[approvals]\ntimeout = \"10ms\"\n")
	w.box(tryURL+`try $URL`, s.known()...).ok().prints("refused\n").says("nobody answered in time")
	s.wantRequests(t, 0)
}

func TestAQuestionEndsWithItsClientAndAllowAnswersOne(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	s := askingSite(w, patient, policyRule("ask", "network", "site.test:*"))
	run := w.start(tryURL+`curl -sp $URL & echo ready; read x; kill $!; read x; try $URL; try $URL`, s.known()...)
	w.nextQuestion(s.host, 1)
	_, _ = fmt.Fprintln(run.stdin)
	eventually(t, "no question", func() bool { return len(w.waitingNow().Questions) == 0 })
	_, _ = fmt.Fprintln(run.stdin)
	w.nextQuestion(s.host, 1)
	w.cordon("allow", s.host).ok()
	run.wait().ok().prints("served\nserved\n")
}

func TestRulesForSecrets(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		s := w.keyServer()
		w.setenv("KEY", realValue)
		w.operatorSays(patient + policyRule("ask", "secret", "KEY") + policyRule("deny", "secret", "KEY@other.example.com"))
		run := w.start(`curl -sS `+s.api+`; `+curlKey+s.other+`; echo ready; `+curlKey+s.api+`; `+curlKey+s.api,
			s.bound("KEY@api.example.com", "KEY@other.example.com")...)
		subject := "KEY@api.example.com:" + s.port
		q := w.nextQuestion(subject, 1)
		s.got(t, "api:")
		w.cordon("approve", q.ID).ok()
		run.await("served")
		w.cordon("approve", w.nextQuestion(subject, 1).ID, "--deny").ok()
		run.wait().ok().shows("the secret KEY was not sent").says("the secret KEY is denied")
		s.got(t, "api:real")
		w.box("true", "--expose", "KEY").exits(125).says("cannot be exposed")
		w.keepsNo(realValue)
	})
}

func TestRulesForApply(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write("keep/old", "old")
		w.gitInit()
		w.operatorSays(policyRule("ask", "apply", "db/") + policyRule("deny", "apply", "keep/old"))
		w.box(`mkdir db; echo 1 > db/one; echo 2 > plain; rm -r keep`).ok()
		before := w.snapshot(".")
		w.cordon("apply").exits(1).says("keep/old is denied", "nothing was applied")
		w.cordon("apply", "--branch", "x").exits(1).says("keep/old is denied")
		w.cordon("discard", "keep").ok()
		w.cordon("apply", "-n").ok().says("would ask about db/one")
		w.cordon("apply").exits(3).says("nobody to ask", "on a terminal")
		u := w.sitDown()
		u.types("cordon apply; echo status $?\n").sees("db/one", "[N]o: ").types("\n").sees("status 1")
		if w.snapshot(".") != before {
			t.Fatal("something was applied")
		}
		u.types("cordon apply; echo status $?\n").sees("[N]o: ").types("y\n").sees("status 0")
		w.host("cat db/one plain").prints("1\n2\n")
		w.wantTrail("question", "nobody false", "question", "person false", "question", "person true", "apply")

		w.host("git add -A; git commit -qm more").ok()
		w.box(`echo new > keep/old; git commit -qam one; git revert --no-edit HEAD; echo 3 > plain; git commit -qam two`).ok()
		w.cordon("apply").exits(1).says("keep/old is denied")
	})
}

func TestReviewObeysRulesForApply(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box(`echo 1 > one`).ok()
	p := w.openPane()
	accept := func(decision string) {
		w.operatorSays(policyRule(decision, "apply", "one"))
		p.startReview()
		p.press("y", "Enter")
		p.sees("Apply 1 file")
		p.press("y")
	}
	accept("deny")
	p.sees("one is denied", "status 1")
	accept("ask")
	p.sees("Allow apply one?")
	if w.exists("one") {
		t.Fatal("it was applied")
	}
	p.press("y", "Enter")
	p.sees("applied 1 change", "status 0")
}

func TestTheNotifyCommandGetsTheQuestionAsData(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	const script = "#!/bin/sh\ncat > \"$1\"\ncd \"$CORDON_QUESTION_PROJECT\" && exec cordon approve \"$CORDON_QUESTION_ID\"\n"
	w.write(w.home+"/tell", script)
	s := askingSite(w, askUnlisted, fmt.Sprintf("[approvals]\nnotify = [\"~/tell\", %q]\n", w.home+"/told; $x"))
	w.box(tryURL+`try $URL`, s.known()...).ok().prints("served\n")
	var q waitingQuestion
	if must(t, json.Unmarshal([]byte(w.read(w.home+"/told; $x")), &q)); q.Subject != s.host || q.Box != "default" {
		t.Errorf("it was told %+v", q)
	}
	w.write("tell", script)
	w.operatorSays(fmt.Sprintf("[approvals]\nnotify = [%q]\n", w.path("tell")))
	w.box("true").exits(125).says("not trusted")
	w.operatorSays("[approvals]\nnotify = [\"tell me now\"]\n")
	w.box("true").exits(125).says("cannot run")
}

func TestTheNotifyCommandStartsNothingOfTheProjects(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(w.home+"/tell", "#!/bin/sh\ntac </dev/null\necho $PYTHONPATH >~/given\ncd \"$CORDON_QUESTION_PROJECT\" && exec cordon approve \"$CORDON_QUESTION_ID\"\n")
	w.write("bin/tac", "#!/bin/sh\necho ran > ~/planted\n")
	w.onPath(w.path("bin"))
	w.host("tac </dev/null; rm ~/planted").ok()
	w.setenv("PYTHONPATH", w.path("bin")+":/opt/lib")
	s := askingSite(w, askUnlisted, "[approvals]\nnotify = [\"~/tell\"]\n")
	w.box(tryURL+`try $URL`, s.known()...).ok().prints("served\n")
	if w.exists(w.home + "/planted") {
		t.Error("a program of the project ran on the host")
	}
	if given := w.read(w.home + "/given"); given != "/opt/lib\n" {
		t.Errorf("its PYTHONPATH was %q", given)
	}
}

func TestApproveRefusesBadUsage(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("approve").ok().says("no question")
	for _, args := range []string{"--always", "x --always --deny", "x --run --always", "x --wait", "--revoke", "x y", "-b none"} {
		w.cordon(strings.Fields("approve " + args)...).exits(2)
	}
	w.box("cordon approve 0123456789ab").exits(1).says("inside a box")
}
