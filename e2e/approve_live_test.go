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
