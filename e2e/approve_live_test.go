//go:build linux

package e2e

import (
	"fmt"
	"testing"
)

func TestALiveBoxWorksOnWhileApplyAsks(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.operatorSays(policyRule("ask", "apply", "*.sql"))
	run := w.start(`echo 1 > one.sql; echo ready; read x; echo 2 > two.sql; echo written; read x`)
	u := w.sitDown().types("cordon apply; echo status $?\n").sees("Allow apply one.sql?")
	_, _ = fmt.Fprintln(run.stdin)
	run.await("written")
	u.types("y\n").sees("Allow apply two.sql?").types("n\n").sees("status 1")
	if w.exists("one.sql") || w.exists("two.sql") {
		t.Error("something was applied")
	}
	run.finish().ok()
	w.wantTrail("question", "person true", "question", "person false")
}

func TestAQuestionAboutACommandIsLoggedForItsRun(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.operatorSays(policyRule("ask", "exec", "echo asked*"))
	keeper := w.start("echo ready; read x")
	w.box("/bin/echo asked").exits(126).says("nobody to ask")
	keeper.finish().ok()
	if r := w.recordsOf("start", "question", "answer"); len(r) != 4 || r[2].Run != r[1].Run || r[3].Run != r[1].Run {
		t.Errorf("the log has %+v", r)
	}
}
