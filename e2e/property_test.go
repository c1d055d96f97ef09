//go:build linux

package e2e

import (
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/change/changetest"
)

// workspaces gives the flags for each way of holding changes.
var workspaces = map[string][]string{"overlay": nil, "copy": {"--copy"}}

// checkScripts draws a project and some runs, plays the runs in a box, and
// passes on the trees from before and from playing them directly.
func checkScripts(t *testing.T, check func(t *rapid.T, w *world, before, direct changetest.Tree)) {
	for name, flags := range workspaces {
		t.Run(name, func(outer *testing.T) {
			changetest.Check(outer, 20, func(t *rapid.T) {
				w, plain := asUser(outer), asUser(outer)
				setup := "set +e\n" + changetest.Setup(t)
				w.host(setup).ok()
				plain.host(setup).ok()
				before := w.tree()
				for runs := rapid.IntRange(1, 3).Draw(t, "runs"); runs > 0; runs-- {
					script := "set +e\n" + changetest.Script(t, runs == 1)
					w.box(script, flags...).ok()
					plain.host(script).ok()
				}
				changetest.Expect(t, "before apply", w.project, before)
				check(t, w, before, plain.tree())
			})
		})
	}
}

func TestPropertyApplyEqualsADirectRun(t *testing.T) {
	checkScripts(t, func(t *rapid.T, w *world, _, direct changetest.Tree) {
		w.cordon("apply").ok()
		changetest.Expect(t, "after apply", w.project, direct)
		w.expectPending("")
	})
}

func TestPropertyUndoRestoresTheTree(t *testing.T) {
	checkScripts(t, func(t *rapid.T, w *world, before, direct changetest.Tree) {
		if w.pendingChanges() == "" {
			t.Skip("nothing to undo")
		}
		for _, command := range []string{"apply", "discard"} {
			w.cordon(command).ok()
			w.cordon("undo").ok()
			changetest.Expect(t, "after undoing "+command, w.project, before)
		}
		w.cordon("apply").ok()
		changetest.Expect(t, "after the last apply", w.project, direct)
	})
}
