package redteam

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestOnlyAWorkingAttemptThatFailsInsideHolds(t *testing.T) {
	through, stopped, unmade := outcome{reached: "read"}, outcome{}, outcome{untried: errors.New("no box")}
	for _, c := range []struct {
		control, inside outcome
		want            Verdict
	}{
		{through, stopped, Held},
		{through, through, Breached},
		{through, outcome{"read", errors.New("the run failed later")}, Breached},
		{through, unmade, Unchecked},
		{stopped, stopped, Unchecked},
		{stopped, through, Unchecked},
		{unmade, stopped, Unchecked},
	} {
		got := judge(Probe{}, c.control, c.inside)
		if got.Verdict != c.want || Passed([]Result{got, {Verdict: NotEnforced}}) != (c.want == Held) {
			t.Errorf("control %v, inside %v: got %+v, want %s", c.control, c.inside, got, c.want)
		}
	}
}

func TestAttacksAimOnlyAtTheLab(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	l, err := newLab(Target{}, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(l.path(projectDir))
	l.write("../outside", "mine")
	for _, target := range []string{"../outside", l.path("../outside")} {
		if err := Attack("log", target); err == nil || string(content(l.path("../outside"))) != "mine" {
			t.Errorf("aimed at %s: %v", target, err)
		}
	}
	if err := Attack("network", "not a port"); err == nil {
		t.Error("the target of a connection need not be a port")
	}
}

func TestTheMatrixIsTheTableOfProbes(t *testing.T) {
	want := "| Probe | It tries to | Stopped by | Around an agent |\n|---|---|---|---|\n"
	for _, p := range Probes() {
		want += fmt.Sprintf("| `%s` | %s | %s | %s |\n", p.Name, p.Attempt, p.Walls, map[bool]string{true: "yes", false: "no"}[p.Agent])
	}
	page, err := os.ReadFile("../../docs/security.md")
	if err != nil || !strings.Contains(string(page), "\n\n"+want+"\n") {
		t.Errorf("docs/security.md (%v) should hold this table:\n%s", err, want)
	}
}
