//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestListAndRemove(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.cordon("ls").ok().prints("").says("no boxes")
		w.box("echo work > file; mkdir -m 0 ~/closed", "-b", "full").ok()
		w.box("true", "-b", "empty").ok()
		var list struct {
			Boxes []struct {
				Name    string
				Changes int
			}
		}
		w.cordon("ls", "--json").ok().decode(&list)
		if b := list.Boxes; len(b) != 2 || b[0].Name != "empty" || b[0].Changes != 0 || b[1].Changes != 1 {
			t.Fatalf("%+v", b)
		}

		w.cordon("rm", "full").exits(1).says("pending work", "--force")
		w.box("cat file", "-b", "full").ok().prints("work\n")
		w.cordon("rm", "missing").exits(2).says("no box called missing")
		w.cordon("rm", "empty").ok()
		_, log, _ := strings.Cut(w.cordon("rm", "--force", "full").ok().stderr, "its log is in ")
		w.cordon("verify", strings.TrimSpace(log)).ok()
		w.cordon("ls", "--all").ok().prints("")
	})
}

func TestGCFreesOldBoxesButNeverPendingWork(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.gitInit()
		w.box("echo work > file", "-b", "files").ok()
		w.box("git commit -q --allow-empty -m work", "-b", "commits").ok()
		w.box("true", "-b", "old").ok()
		w.dir = w.home + "/gone"
		w.mkdir(w.dir)
		w.box("echo work > file", "-b", "orphan").ok()
		w.dir = w.project
		age := "find " + w.state + " -name log.jsonl -o -path '*/removed/*' -prune | xargs touch -d '31 days ago'"
		w.host("rmdir ~/gone; " + age).ok()
		w.box("true", "-b", "young").ok()

		w.cordon("gc", "--dry-run").ok().shows("would remove  box old")
		w.cordon("ls").ok().shows("old")
		w.cordon("gc").ok().shows("removed  box old", "kept     box files", "kept     box commits", "kept     box orphan").omits("young")
		w.cordon("ls", "--all").ok().shows("files", "commits", "young", "orphan", "project gone").omits("old ")
		w.host("ls " + w.state + "/removed/*").ok().prints("log.jsonl\nseal\n")
		w.host(age).ok()
		w.cordon("gc").ok().shows("removed  log ")
		w.cordon("rm", "--force", "--project", w.project+"/sub", "files").exits(2)
		w.cordon("rm", "--force", "--project", w.home+"/gone", "orphan").ok()
		w.box("cat file", "-b", "files").ok().prints("work\n")
	})
}

func TestTheHintsOfRmActOnNoOtherProject(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("echo work > file").ok()
	other := w.home + "/other one"
	w.dir = other
	w.write(other+"/cordon.toml", "[volumes.cache]\npath = '~/cache'\n")
	w.cordon("trust", "--yes").ok()
	w.box("echo work > file").ok()
	w.dir = w.project
	forced := "cordon rm --force --project '" + other + "' default"
	w.cordon("rm", "--project", other, "default").exits(1).says("pending work", "`"+forced+"`")
	w.host("rm -r '" + other + "'").ok()
	w.cordon("rm", "--project", other, "default").exits(1).says("is gone", "`"+forced+"`").omits("damaged")
	w.cordon("gc", "--keep", "1ms").ok().shows(forced).omits("/volumes/")
	w.host(forced).ok()
	w.cordon("gc").ok().says(w.state + "/volumes/otherone-")
	w.box("cat file").ok().prints("work\n")
}

func TestGCLeavesANewerBoxAlone(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("echo work > file").ok()
	w.cordon("apply").ok()
	manifest := " " + w.state + "/boxes/*/default/box.json"
	w.host(`sed -i 's/"version":1/"version":2/'` + manifest).ok()
	w.cordon("gc", "--undo").ok().says("passed over")
	w.cordon("gc", "--keep", "1ms").ok().omits("pruned")
	w.host(`sed -i 's/"version":2/"version":1/'` + manifest).ok()
	if w.cordon("undo").ok(); w.exists("file") {
		t.Error("the apply was not undone")
	}
}

func TestGCSaysThatItDoesNotKnowABoxsProject(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.box("true").ok()
	w.host("truncate -s 1 " + w.state + "/boxes/*/default/box.json").ok()
	w.cordon("gc", "--keep", "1ms", "--dry-run").shows("kept", "box default of an unknown project: ")
}

func TestAFalseNoteOfARenameBlocksNoRecovery(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		l := w.start(`mkdir shut; ln -s $(printf %0300d 0) .cordon-aside-1.of; ln -s x shut/.cordon-aside-2.of; chmod 555 shut
			echo work > file; echo ready; read x`)
		must(w.t, l.cmd.Process.Kill())
		l.wait()
		w.cordon("status").ok().shows("file")
		w.cordon("discard").ok()
	})
}
