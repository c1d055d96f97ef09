//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestApproveAtASecondTerminal(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	s := askingSite(w, askUnlisted)
	worker, person := w.sitDown(), w.sitDown()
	w.write("job", tryURL+`try $URL; try $URL`)
	worker.types("cordon run " + strings.Join(s.known(), " ") + " -- sh job; echo status $?\n").sees("in another terminal")
	worker.types("y\n")
	w.nextQuestion(s.host, 1)
	person.types("cordon approve\n").sees(s.host, "skip: ")
	s.wantRequests(t, 0)
	person.types("r\n").sees("allowed for this run", "host> ")
	worker.sees("served", "served", "status 0")

	// A listener makes a run with no terminal wait, and what it had typed before is no answer.
	person.types("cordon approve --wait\n").sees("listening").types("y\n").sees("y")
	run := w.start(tryURL+`echo ready; try $URL`, s.known()...)
	person.sees(s.host, "skip: ").types("n\n").sees("refused once").types("\x03").sees("host> ")
	run.wait().prints("refused\n").says("the user said no")
	w.box(tryURL+`try $URL`, s.known()...).says("nobody to ask")
	s.wantRequests(t, 2)
}

func TestQuestionsInAWarmBox(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	s := askingSite(w, askUnlisted+"resolve = [\"site.test=127.0.0.1\"]\n")
	w.write("job", tryURL+"try "+s.url)
	w.cordon("up").ok()
	defer w.cordon("down")
	u := w.sitDown().types("cordon run -- sh job\n").sees("in another terminal")
	w.cordon("approve", w.nextQuestion(s.host, 1).ID, "--run").ok()
	u.sees("served", "host> ")
	for range 2 {
		w.box("sh job").ok().prints("refused\n").says("nobody to ask")
		w.cordon("status").ok().shows("asked     network " + s.host)
	}
	w.cordon("allow", s.host).ok()
	w.box("sh job; cordon drop network").ok().prints("served\n")
	w.box("sh job").ok().prints("refused\n").says("given it up")
}
