//go:build linux

package e2e

import (
	"io"
	"slices"
	"strings"
	"testing"
)

func TestProgramsBelongToTheirOwnRun(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.operatorSays(execRule("deny", "true denied*"))
	first := w.start(`echo ready; read x; (setsid /bin/echo first &) | cat; read x`)
	second := w.start(`echo ready; read x; (setsid /bin/echo second &) | cat; /bin/true denied || true`)
	_, _ = io.WriteString(first.stdin, "\n")
	first.await("first")
	if r := second.finish().ok(); strings.Count(r.stderr, "refused by policy: true denied") != 2 {
		r.fail("want the refusal from the process, and in the summary")
	}
	w.cordon("run", "true", "denied", "joined").exits(126).says("refused by policy: true denied joined")
	first.finish().ok().omits("refused")

	records := w.recordsOf("start", "exec", "exit")
	for _, name := range []string{"first", "second"} {
		start := slices.IndexFunc(records, func(r execRecord) bool { return r.Type == "start" && strings.Contains(r.Argv[2], name) })
		echo := slices.IndexFunc(records, func(r execRecord) bool { return slices.Equal(r.Argv, []string{"/bin/echo", name}) })
		exit := slices.IndexFunc(records, func(r execRecord) bool { return r.Type == "exit" && r.Run == records[start].Run })
		if echo < start || exit < echo || records[echo].Run != records[start].Run {
			t.Errorf("%s: %+v", name, records)
		}
	}
}

// On a terminal a joined command is started by a session leader, whose call the
// guest sees as any other.
func TestAJoinedCommandAsksOnce(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.asksAboutEcho()
	keeper, u := w.start("echo ready; read x"), w.sitDown()
	u.types("cordon run echo asked $((6*7)); echo status $?\n")
	w.cordon("approve", w.askedAbout("echo asked 42")).ok()
	u.sees("asked 42", "status 0", "host> ").types("cordon run echo asked again\n")
	w.askedAbout("echo asked again")
	u.types("\x03").sees("host> ")
	eventually(t, "the question withdrawn", func() bool { return len(w.commandQuestions()) == 0 })
	keeper.finish().ok()
	w.wantQuestions(2)
}

func TestADroppedCommandIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	asUser(t).box(`/bin/echo dropped before; cordon drop exec 'echo dropped*' >&2; /bin/echo other; /bin/echo dropped after`).
		exits(126).prints("dropped before\nother\n").says("refused by policy: echo dropped after")
}
