//go:build linux

package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestDiscardRefusesADirectoryThatWouldGoWholeWhileInUse(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.needsOnPath("git")
		w.write("x", "the host's\n")
		agent := w.resident()
		for _, c := range []struct{ dir, make, take, leave string }{
			{"x", "rm x; mkdir -p x/in; echo 1 > x/in/f", "cd x/in", "cd ../.."},
			{"x", "rm x; mkdir x", "cd x", "cd .."},
			{".git", "git init -q", "exec 7>> .git/description", "exec 7>&-"},
		} {
			agent.prints(c.make+"; "+c.take, "")
			w.cordon("discard").exits(1).says(c.dir + " is in use in the box")
			agent.prints(c.leave, "")
			w.host("cd " + w.project + "; exec 7< x; cordon discard").ok() // the host's own use is no matter
			agent.prints("ls -A; cat x", "x\nthe host's\n")
		}
		agent.leave().ok()
	})
}

func TestUndoOfADiscardInARemadeDirectoryThatIsInUse(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("redone/sub/deep/f", "1\n")
		w.write("redone/sub/g", "1\n")
		agent := w.resident()
		agent.prints("rm -r redone; mkdir redone; cd redone; echo 2 > new", "")
		const look = "find . -mindepth 1 | sort | xargs"
		for _, paths := range [][]string{nil, {"redone/sub"}, {"redone/sub/deep"}} {
			w.cordon(append([]string{"discard"}, paths...)...).ok()
			agent.prints("cat sub/deep/f", "1\n")
			w.cordon("undo").ok()
			agent.prints(look, "./new\n")
		}

		// What the box has written there since is its own.
		w.cordon("discard").ok()
		agent.prints("echo 3 > sub/mine", "")
		w.cordon("undo").ok()
		agent.prints(look, "./new ./sub ./sub/mine\n")
		agent.leave().ok()
		w.cordon("apply").ok()
		w.host("cd redone; " + look).prints("./new ./sub ./sub/mine\n")
	})
}

func TestOnlyALiveApplyNeedsANewReleaseToUndo(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	for _, version := range []string{`"version":1`, `"version":2`} {
		w.box("echo 1 >> file").ok()
		w.cordon("apply").ok()
		if before := w.read(filepath.Join(w.logDir(), "changes/undo/before")); !strings.Contains(before, version) {
			t.Errorf("want %s in %s", version, before)
		}
		w.warm()
	}
}

func TestARepositoryMadeUnderALiveBoxShowsNoPassword(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("file", "1\n")
		w.warm()
		w.gitInit()
		w.host("git remote add origin https://me:made-up-password@example.test/x; git remote -v").shows("made-up-password")
		w.box("git remote -v; cat .git/config; echo 2 > file; git commit -qam boxed").ok().shows("example.test").omits("made-up-password").says("after `cordon down`")
		w.cordon("down").ok()
		w.box("true").ok()
		w.cordon("apply").ok()
		w.host("git log -1 --format=%s; git remote -v").shows("boxed", "made-up-password")
	})
}

func TestAJoinRefusesAProjectThatWasReplaced(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("file", "old\n")
	w.warm()
	w.box("echo kept > pending").ok()
	w.host("cd ..; mv project old; mkdir project; echo new > project/file").ok()
	w.box("cat file").exits(125).prints("").says("was replaced", "cordon down")
	w.cordon("up").exits(1).says("was replaced")
	w.cordon("down").ok()
	w.box("cat file pending").ok().prints("new\nkept\n")
}
