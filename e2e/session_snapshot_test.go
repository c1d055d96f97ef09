//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/policy"
)

func TestSessionOverASnapshotSeesOnlyWhatIsDigested(t *testing.T) {
	sessionUsers(t, func(t *testing.T, w *world) {
		w.host("echo deps > .gitignore; mkdir deps old; echo real > deps/runner; echo x > old/x; seq 9 > f").ok()
		w.gitInit()
		const look = "cat deps/runner .envrc; sed -n '1p;$p' f; ls; readlink link; stat -c %a f; ls -A ~ | grep -c planted; cat /tmp/setup"
		w.box(`echo fake > deps/runner; echo helper >> .gitignore; echo > helper; rm -r old; ln -s /etc/passwd link
			sed -i s/1/box/ f; chmod 700 f; echo held > .envrc; touch ~/planted; git add f; git commit -qm work`).ok()
		w.box("cat deps/runner helper ~/planted").ok().prints("fake\n\n")
		named := w.sessionBox(policy.Layer{})
		snapshot := w.sessionSnapshot(named)
		var patch strings.Builder
		must(t, snapshot.WritePatch(&patch))
		w.cordon("diff").ok().prints(patch.String()).says("digest " + snapshot.Digest)
		w.box("echo later > f").ok()
		w.host("sed -i s/9/host/ f").ok()

		layer := policy.Layer{Setup: []policy.Step{{Run: []string{"sh", "-c", "head -1 f > /tmp/setup"}}}, Prep: []policy.Prep{{Run: []string{"touch", w.path("prepped")}}}}
		for _, mode := range []policy.Workspace{policy.Review, policy.ReadOnly} {
			for _, copying := range []bool{false, true} {
				b := w.sessionBox(layer, sessionThrowaway, func(p *policy.Policy) { p.Workspace, p.Copy = mode, copying })
				b.OwnVolumes = true
				s := w.sessionOpen(b, box.Terms{Over: []*box.Snapshot{snapshot}})
				w.sessionSh(s, look).ok().prints("real\nheld\nbox\nhost\ndeps\nf\nlink\n/etc/passwd\n700\n0\nbox\n")
				if wrote := w.sessionSh(s, "echo > f").code == 0; wrote != (mode == policy.Review) {
					t.Errorf("%s: wrote is %v", mode, wrote)
				}
				_, err := s.Close()
				must(t, err)
			}
		}
		if w.exists("prepped") {
			t.Error("prep ran for a check")
		}
		if w.sessionOpen(w.sessionBox(layer, sessionThrowaway), box.Terms{}); !w.exists("prepped") {
			t.Error("prep did not run for a plain session")
		}

		b := w.sessionBox(policy.Layer{}, sessionThrowaway)
		if _, err := b.Open(t.Context(), box.Terms{Over: []*box.Snapshot{snapshot, snapshot}}); !errors.Is(err, change.ErrClash) {
			t.Errorf("an overlap: %v", err)
		}
		w.host("sed -i s/^1/clash/ f").ok()
		if _, err := b.Open(t.Context(), box.Terms{Over: []*box.Snapshot{snapshot}}); !errors.Is(err, change.ErrConflict) {
			t.Errorf("a conflict: %v", err)
		}
		b = w.sessionBox(policy.Layer{Setup: []policy.Step{{Run: []string{"false"}}}}, sessionThrowaway)
		if _, err := b.Open(t.Context(), box.Terms{}); !errors.Is(err, box.ErrSetup) {
			t.Errorf("a step that fails: %v", err)
		}
	})
}

func TestSessionSnapshotOfABoxThatIsWriting(t *testing.T) {
	sessionUsers(t, func(t *testing.T, w *world) {
		w.write("a", "host\n")
		b := w.sessionBox(policy.Layer{})
		s := w.sessionOpen(b, box.Terms{})
		ended := make(chan result, 1)
		go func() {
			ended <- w.sessionSh(s, `i=0; until [ -e /tmp/stop ]; do i=$((i+1)); echo $i > a; echo $i > b; done`)
		}()
		w.sessionSh(s, "until [ -e b ]; do sleep 0.01; done").ok()
		for i := range 3 {
			snapshot, name := w.sessionSnapshot(b), fmt.Sprint("copy", i)
			must(t, w.sessionBox(policy.Layer{Run: policy.RunKeys{Box: policy.BoxName(name)}}).Adopt(snapshot))
			w.cordon("diff", "-b", name).ok().shows("-host").says("digest " + snapshot.Digest)
		}
		if err := b.Adopt(w.sessionSnapshot(b)); !errors.Is(err, box.ErrBusy) {
			t.Errorf("adopting into a live box: %v", err)
		}
		w.sessionSh(s, "touch /tmp/stop").ok()
		(<-ended).ok()
		last := w.sessionSnapshot(b)
		_, err := s.Close()
		must(t, err)
		w.cordon("log", "-b", "copy0").ok().shows("from box default")
		w.cordon("apply", "--digest", last.Digest).ok()

		for _, layer := range []policy.Layer{{Run: policy.RunKeys{Box: "absent"}}, {Run: policy.RunKeys{Workspace: policy.Direct}}} {
			b := w.sessionBox(layer)
			if layer.Run.Box == "" {
				w.sessionOpen(b, box.Terms{})
			}
			if changes := w.sessionSnapshot(b).Set.Changes; len(changes) > 0 {
				t.Errorf("%v", changes)
			}
		}
	})
}

func TestSessionSnapshotOfACopyIsNeverStale(t *testing.T) {
	t.Parallel()
	asUser(t).sessionApart(func(t *testing.T, w *world) {
		b := w.sessionBox(policy.Layer{Run: policy.RunKeys{Copy: new(true)}})
		s := w.sessionOpen(b, box.Terms{})
		w.sessionSh(s, "echo > a").ok()
		if changes := w.sessionSnapshot(b).Set.Changes; len(changes) != 1 {
			t.Errorf("an idle box: %v", changes)
		}
		ended := make(chan result, 1)
		go func() { ended <- w.sessionSh(s, "echo > b; until [ -e /tmp/stop ]; do sleep 0.01; done") }()
		w.sessionSh(s, "until [ -e b ]; do sleep 0.01; done").ok()
		if _, err := b.Snapshot(); err == nil || !strings.Contains(err.Error(), "works on a copy") {
			t.Errorf("a box at work: %v", err)
		}
		w.sessionSh(s, "touch /tmp/stop").ok()
		(<-ended).ok()
	})
}
