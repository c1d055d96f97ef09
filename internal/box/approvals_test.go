package box

import (
	"testing"
	"time"

	"cordon/internal/approve"
	"cordon/internal/control"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/view"
)

func TestADeskNeedsNoSandbox(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	p := &Project{Host: view.Host{State: t.TempDir() + "/state"}, Root: t.TempDir()}
	pol := &policy.Policy{Box: policy.DefaultBox}
	pol.Config.Approvals.Timeout = policy.Duration(time.Hour)
	b := p.Box(pol, func(string) {})
	desk, done, err := b.OpenDesk(nil)
	check(err)
	answered := make(chan approve.Answer, 1)
	go func() {
		answer, _ := desk.Ask(t.Context(), approve.Question{Action: "exec", Subject: "git push"})
		answered <- answer
	}()
	var w control.Waiting
	for ; len(w.Questions) == 0 && len(answered) == 0; time.Sleep(time.Millisecond) {
		w, err = control.List(b.Path)
		check(err)
	}
	if runs, err := control.Allow(b.Path, "example.test"); len(runs) > 0 || err != nil {
		t.Errorf("it passes for a live run: %v, %v", runs, err)
	}
	check(control.Answer(b.Path, w.Questions[0].Digest, true, approve.Once))
	if !(<-answered).Allowed {
		t.Error("the answer is no")
	}
	check(done())
	var last journal.Event
	for r, err := range journal.Read(b.Path) {
		check(err)
		last = r.Event
	}
	if answer, _ := last.(journal.Answer); answer.Digest != w.Questions[0].Digest {
		t.Errorf("the log ends with %+v", last)
	}
}
