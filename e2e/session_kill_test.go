//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"cordon/internal/box"
	"cordon/internal/policy"
)

func (w *world) sessionNamed(name string) *box.Box {
	return w.sessionBox(policy.Layer{Run: policy.RunKeys{Box: policy.BoxName(name)}})
}

// sessionInherited is the world of the test that has started this process.
func sessionInherited(t *testing.T, home string) *world {
	return &world{t: t, uid: os.Geteuid(), gid: os.Getegid(), home: home, state: home + "/.local/state/cordon", project: home + "/src/project", env: os.Environ()}
}

// Advance discards and then adopts, so this covers Adopt too.
func TestSessionAdvanceSurvivesKills(t *testing.T) {
	const variable, into = "CORDON_TEST_ADVANCE_HOME", "CORDON_TEST_ADVANCE_INTO"
	if home := os.Getenv(variable); home != "" {
		w := sessionInherited(t, home)
		must(t, w.sessionNamed(os.Getenv(into)).Advance(w.sessionSnapshot(w.sessionNamed("from")), w.sessionSnapshot(w.sessionNamed("to"))))
		return
	}
	t.Parallel()
	asUser(t).sessionApart(func(t *testing.T, w *world) {
		w.host("mkdir gone; echo 0 | tee edit gone/x").ok()
		w.box("echo 1 > edit", "-b", "from").ok()
		w.box("echo 2 > edit; rm -r gone; mkdir new; ln -s ../edit new/link", "-b", "to").ok()
		from, to := w.sessionSnapshot(w.sessionNamed("from")), w.sessionSnapshot(w.sessionNamed("to"))
		partial := 0
		for step := 1; ; step += 3 {
			b, warned := w.sessionNamed(fmt.Sprint("b", step)), false
			b.Notify = func(line string) { warned = warned || strings.Contains(line, "only a part") }
			must(t, b.Adopt(from))
			if !w.killCommandAt(step, w.sessionAgain(variable+"="+w.home, into+"="+string(b.Name))) {
				break
			}
			if left := w.sessionSnapshot(b); left.Digest != from.Digest && left.Digest != to.Digest && len(left.Set.Changes) > 0 {
				if partial++; !warned {
					t.Errorf("step %d: a part is pending, with no warning", step)
				}
			}
			must(t, b.Advance(from, to))
			if warned = false; w.sessionSnapshot(b).Digest != to.Digest || warned {
				t.Fatalf("step %d: the second try has not finished it", step)
			}
			if log := w.read(b.Path + "/log.jsonl"); !strings.Contains(log, to.FilesDigest) {
				t.Errorf("step %d: the log does not say where the changes came from:\n%s", step, log)
			}
		}
		if partial == 0 {
			t.Error("no kill met it half done")
		}
	})
}
