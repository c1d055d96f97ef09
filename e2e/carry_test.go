//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func (w *world) carriedProject() *farWorker {
	w.write(".gitignore", "deps/\n*.log\n")
	w.write("a", "1\n")
	w.write("d/b", "2\n")
	w.gitInit()
	w.write("d/mine.log", "mine\n")
	return w.worker()
}

func TestCarriedWorkIsPendingWorkLikeAnyOther(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		f := w.carriedProject()
		w.box("echo local > from-here; echo login > ~/here").ok()
		w.far(`test ! -e d/mine.log; test ! -e ~/here; cat from-here; echo 3 > a; git commit -qam far; rm -r d; ln -s /etc/passwd link
			echo shut > shut; chmod 4000 shut; mkdir deps; echo kept > deps/x; echo there > ~/there`).ok().prints("local\n")
		w.far("cat deps/x ~/there; git log -1 --format=%s").ok().prints("kept\nthere\nfar\n")
		f.end(syscall.SIGTERM)
		w.cordon("status", "--ignored").ok().shows("modified  a", "deleted   d/b", "added     link", "added     shut", "1 commit").omits("  deps", "mine.log")
		w.cordon("discard", "link", "shut").ok()
		w.cordon("apply").ok()
		w.host("cat a d/* from-here; git log -1 --format=%s").ok().prints("3\nmine\nlocal\nfar\n")
		w.cordon("undo").ok()
		w.host("cat a d/b").ok().prints("1\n2\n")
	})
}

func TestCarriedWorkThatWaitsIsNeitherLostNorOverwritten(t *testing.T) {
	w := asUser(t)
	f := w.carriedProject()
	strand := func(script string) {
		run := w.start(script+"; echo ready; sleep 600", "--backend", "remote")
		must(t, run.cmd.Process.Kill())
		run.wait()
		f.end(syscall.SIGTERM)
	}
	w.box("echo 0 > earlier").ok()
	strand("echo far > a; git commit -qam far; echo new > new")
	w.write("a", "host\n")
	w.cordon("status").ok().shows("unfetched work", "added     earlier", "cordon fetch")
	w.cordon("diff").ok().shows("earlier").says("has not been fetched")
	w.cordon("apply").exits(1).says("has not been fetched")
	w.box("true").exits(125).says("has not been fetched")
	w.cordon("rm", "default").exits(1).says("pending work")
	f.begin()
	w.cordon("fetch").ok()
	w.cordon("status").ok().shows("modified  a  (conflict", "added     new", "1 commit").omits("unfetched")

	strand("echo more > more")
	w.cordon("fetch", "--give-up").ok()
	f.begin()
	w.far("test ! -e more; cat new").ok().prints("new\n")
	w.cordon("log").ok().shows("left at remote far was fetched", "left at remote far was given up")
	w.cordon("verify").ok()
}

func TestCarriedWarmBoxFollowsBothSides(t *testing.T) {
	for _, flags := range [][]string{nil, {"--copy"}} {
		w := asUser(t)
		w.carriedProject()
		w.cordon(append([]string{"up", "--backend", "remote"}, flags...)...).ok()
		t.Cleanup(func() { w.cordon("down") })
		w.box("cat a; rm -r d; echo w > w; mkdir deps; touch deps/x").ok().prints("1\n").says("2 changes")
		w.write("a", "host\n")
		w.box("cat a; ls deps").ok().prints("host\nx\n")
		w.cordon("apply", "w").ok()
		w.cordon("discard").ok()
		w.box("cat w d/b; test ! -e deps").ok().prints("w\n2\n")
	}
}

func TestCarriedSetupIsDoneOnceForEachSetOfInputs(t *testing.T) {
	w := asUser(t)
	w.carriedProject()
	w.operatorSays("[[setup]]\nname = 'deps'\nrun = ['sh', '-c', 'mkdir -p deps; cat a >> deps/x']\ninputs = ['a']\n")
	w.far("true").ok()
	w.far("cat deps/x; echo 2 > a").ok().prints("1\n")
	w.far("cat deps/x").ok().prints("1\n2\n")
	w.cordon("discard").ok()
	w.far("cat deps/x").ok().prints("1\n")
}

func TestCarriedChangesAreChecked(t *testing.T) {
	w := asUser(t)
	w.carriedProject()
	w.operatorSays("[run]\nbackend = 'remote'\n[checks.three]\nrun = ['grep', '-q', '3', 'a']\n")
	w.box("echo 4 > a").ok()
	w.cordon("check").exits(1).shows("fail")
	w.box("echo 3 > a").ok()
	w.cordon("check").ok().shows("pass")
	if log := w.cordon("log", "--json").ok().stdout; strings.Contains(log, `"native"`) || !strings.Contains(log, `"remote"`) {
		t.Fatal(log)
	}
}

func TestCarriedLinkedWorktreeBringsItsCommits(t *testing.T) {
	w := asUser(t)
	w.carriedProject()
	w.host("git worktree add -q ../linked; git worktree add -q ../other").ok()
	w.host(`cd ../linked; cordon run --backend remote -- sh -ec 'ls $(git rev-parse --git-common-dir)/worktrees; echo 3 > a; git commit -qam far'
		cordon apply >/dev/null; git log -1 --format=%s; git status --short`).ok().prints("linked\nfar\n")
}

func TestCarriedRunRefusesWhatNeedsThisMachine(t *testing.T) {
	w := asUser(t)
	w.carriedProject()
	w.setenv("KEY", "a-made-up-key-0123456789")
	w.setenv("SAME", "a-made-up-key-0123456789")
	for flags, says := range map[string]string{
		"--read /usr": "files.read", "--write " + w.home: "files.write", "--expose KEY": "secrets.expose", "--workspace direct": "run.workspace",
		"--secret KEY@api.test --allow api.test --env SAME": "--env SAME",
		"--host-socket " + w.home + "/socket":               "network.host_socket",
	} {
		w.far("true", strings.Fields(flags)...).exits(125).says("remote backend", says)
	}
	w.far("test -e d/mine.log", "--send", "*.log").ok()
	for config, says := range map[string]string{"[[prep]]\nrun = ['touch', 'ran']\n": "refuses prep", "volumes.v.path = 'deps'\n": "refuses volumes"} {
		w.trusted(config)
		if w.far("true").exits(125).says(says); w.exists("ran") {
			t.Fatal("prep has run")
		}
	}
	for _, config := range []string{"[run]\nbackend = 'remote'\n", "[files]\nsend = ['*.log']\n"} {
		w.write("cordon.toml", config)
		w.cordon("trust")
		w.box("true").exits(125).says("cordon.toml")
	}
}

func TestCarriedRunThatJoinsTakesNoSecretAlong(t *testing.T) {
	w := asUser(t)
	f := w.carriedProject()
	w.setenv("KEY", realValue)
	w.setenv("SAME", realValue)
	w.setenv("PLAIN", "a value that may go")
	w.cordon("up", "--backend", "remote", "--secret", "KEY@api.test", "--allow", "api.test").ok()
	t.Cleanup(func() { w.cordon("down") })
	w.box("env > ~/env", "--env", "SAME").exits(125).says("--env SAME")
	w.box("env >> ~/env; echo $KEY", "--env", "PLAIN", "--env", "KEY").ok().shows("cordon_placeholder")
	if holders(t, f.root, realValue) != nil || holders(t, f.root, "a value that may go") == nil {
		t.Fatal(holders(t, f.root, realValue))
	}
}

func TestCarriedContentsLeaveAWorkerWithTheirLastBox(t *testing.T) {
	w := asUser(t)
	f := w.carriedProject()
	w.write("a", "a content to look for\n")
	w.far("true").ok()
	w.far("true", "-b", "other").ok()
	w.cordon("rm", "default").ok()
	w.far("cat a", "-b", "other").ok().prints("a content to look for\n")
	if holders(t, f.root, "a content to look for") == nil {
		t.Fatal("the search finds nothing")
	}
	w.cordon("rm", "other").ok()
	if left := holders(t, f.root, "a content to look for"); left != nil {
		t.Fatal(left)
	}
	w.far("cat a").ok().prints("a content to look for\n")
}

func TestCarriedWorkIsVerified(t *testing.T) {
	w := workProject(asUser(t))
	w.worker()
	w.operatorSays("[run]\nbackend = 'remote'\n[files]\nsend = ['node_modules']\n")
	w.work(`cat > /tmp/brief; if grep -q 'not ok 1' /tmp/brief; then ` + workFix + `git commit -qam fix; else echo 3 > sum; fi`).ok().shows("complete")
	w.cordon("apply", "--verified").ok()
	w.cordon("log", "--json").ok().shows(`"remote"`).omits(`"native"`)
	w.host("cat sum; git log -1 --format=%s").ok().prints("4\nfix\n")
}

func TestCarriedAuditEndsInAnAppliedFix(t *testing.T) {
	a := newAudit(t)
	a.worker()
	a.more = "[run]\nbackend = 'remote'\n"
	a.configure()
	a.toGate("F-0001")
	a.audit("loop").exits(3).says("1 fix verified")
	a.cordon("log", "--json").ok().shows(`"remote"`).omits(`"native"`)
	a.cordon("apply").ok()
	a.host("sh add_test.sh").ok()
}

func TestCarriedHarnessHasItsSettingsAndNoKey(t *testing.T) {
	for _, cli := range agentCLIs()[:2] { // the others are seeded alike, and slow to start
		t.Run(cli.name, func(t *testing.T) {
			a := withAgents(asUser(t))
			f := &farWorker{world: withAgents(newWorld(t, a.uid, a.gid)).world, address: "127.0.0.1:0"} // it is the worker that needs the CLIs
			f.begin()
			f.pair(a.world, f.address)
			instructed := &bodyWatch{next: a.model, text: "my standing orders"}
			cli.setUp(a, "https://model.test:"+a.serve(instructed, "0", true))
			a.flags = append(a.flags, "--backend", "remote")
			a.didTheTask(a.agent(cli.yolo(cli.task)...), agentKey)
			if keys := holders(t, f.root, "REAL-key"); keys != nil || !instructed.seen.Load() {
				t.Fatalf("keys in %q; the instructions reached the model: %t", keys, instructed.seen.Load())
			}
		})
	}
}

func TestCarriedWorkThatCannotBeWrittenLeavesNoHalf(t *testing.T) {
	needRoot(t)
	w := asUser(t)
	w.carriedProject()
	w.far("echo earlier > a; echo 1 > d/pending").ok()
	found := holders(t, w.state, "earlier\n")
	shut := filepath.Dir(found[len(found)-1]) + "/d"
	must(t, os.Chown(shut, 0, 0))
	strand := func() {
		w.far("echo later > a; echo 2 > d/new").exits(125).says("cannot put the fetched changes in the box")
		w.cordon("status").ok().shows("unfetched work")
		w.cordon("diff").ok().shows("+earlier").omits("+later")
	}
	strand()
	w.cordon("fetch", "--give-up").ok()
	w.cordon("diff").ok().shows("+earlier").omits("+later")
	strand()
	must(t, os.Chown(shut, w.uid, w.gid))
	w.cordon("diff").ok().shows("+later", "d/new")
}

func TestCarriedCloneThatBorrowsIsToldWhatToDo(t *testing.T) {
	w := asUser(t)
	w.carriedProject()
	w.host("git clone -q --shared . ../clone").ok()
	w.dir = filepath.Dir(w.project) + "/clone"
	_, fix, _ := strings.Cut(w.far("git log").exits(128).says("git repack -a").stderr, "to have them sent: ")
	fix, _, _ = strings.Cut(fix, "\n")
	w.host(fix).ok()
	w.far("git log").ok().omits("borrows", "alternate")
}
