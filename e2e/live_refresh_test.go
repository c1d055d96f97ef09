//go:build linux

package e2e

import (
	"io"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

// resident is a shell that stays in a box, as an agent does, with its working
// directory and its open files.
type resident struct {
	*live
}

func (w *world) resident() resident {
	w.t.Helper()
	return resident{w.start(`set +e; echo ready; while read -r line; do eval "$line" 2>&1; echo; echo "-- done"; done`)}
}

// do has the shell run one line, and returns what that printed.
func (r resident) do(line string) string {
	r.t.Helper()
	_, _ = io.WriteString(r.stdin, line+"\n")
	for out := ""; ; {
		next, err := r.stdout.ReadString('\n')
		if err != nil {
			r.wait().fail("it ended at %q", line)
		} else if next == "-- done\n" {
			return strings.TrimSuffix(out, "\n")
		}
		out += next
	}
}

func (r resident) prints(line, want string) {
	r.t.Helper()
	if got := r.do(line); got != want {
		r.t.Fatalf("%s: got %q, want %q", line, got, want)
	}
}

// comesToPrint is for what the watcher brings about with no command's help.
func (r resident) comesToPrint(line, want string) {
	r.t.Helper()
	got := ""
	defer func() {
		if got != want {
			r.t.Logf("last printed: %q", got)
		}
	}()
	eventually(r.t, line+" print "+want, func() bool { got = r.do(line); return got == want })
}

func (r resident) leave() result {
	_ = r.stdin.Close()
	return r.wait()
}

// warmUp keeps the box up until the test ends.
func (w *world) warmUp(flags ...string) {
	w.t.Helper()
	w.cordon(append([]string{"up"}, flags...)...).ok()
	w.t.Cleanup(func() { w.cordon("down") })
}

const (
	liveProject = `mkdir d gone; for f in in-place renamed d/deleted gone/f; do echo 1 > $f; done`
	liveLook    = `cat in-place renamed d/deleted gone/f d/new fresh/deep/f 2>/dev/null || true`
	liveEdits   = `echo 2 > in-place; echo 3 > t; mv t renamed; rm -r d/deleted gone; echo 4 > d/new; mkdir -p fresh/deep; echo 5 > fresh/deep/f`
)

func TestAJoinSeesWhatTheHostHasJustDone(t *testing.T) {
	for name, flags := range map[string][]string{"overlay": nil, "copy": {"--copy"}, "readonly": {"--workspace", "readonly"}} {
		t.Run(name, func(t *testing.T) {
			eachUser(t, func(_ *testing.T, w *world) {
				w.host(liveProject).ok()
				w.warmUp(flags...)
				w.box(liveLook).ok().prints("1\n1\n1\n1\n")
				mounts := w.box("cat /proc/self/mountinfo").ok().stdout
				w.host(liveEdits).ok()
				w.box(liveLook).ok().prints("2\n3\n4\n5\n")
				w.host("echo 6 > t; mv t fresh/deep/f").ok()
				w.box(liveLook).ok().prints("2\n3\n4\n6\n")
				w.box("cat /proc/self/mountinfo").ok().prints(mounts)
				w.expectPending("")
			})
		})
	}
}

func TestAnUnchangedHostCostsNoRefresh(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.host("touch tool; ln tool ~/other-name").ok()
	w.warmUp()
	// No watcher hears of a change through a name outside the project, and an
	// overlay checks access by the mode that it has cached.
	const runnable = "if test -x tool; then echo yes; else echo no; fi"
	w.box(runnable).ok().prints("no\n")
	w.host("chmod +x ~/other-name").ok()
	w.box(runnable).ok().prints("no\n")
	w.write("new", "")
	w.box(runnable).ok().prints("yes\n")
}

func TestWithoutWatchesEachJoinRefreshes(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.host(liveProject).ok()
	// The limit is one of this user namespace's own.
	w.write(w.home+"/script", `echo 0 > /proc/sys/user/max_inotify_watches
		trap 'cordon down' EXIT; cordon up
		look() { cordon run -q -- sh -c '`+liveLook+`'; }
		look; `+liveEdits+`; look
		cordon run -q -- sh -c 'echo box > renamed'; cordon apply >&2; cat renamed`)
	w.run(w.command(testenv.Program(t, "unshare"), "-Ur", "sh", "-e", w.home+"/script")).ok().prints("1\n1\n1\n1\n2\n3\n4\n5\nbox\n")
}

func TestAnAgentComesToSeeTheHostsEdits(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.host(liveProject).ok()
		agent := w.resident()
		agent.prints(liveLook, "1\n1\n1\n1\n")
		w.host(liveEdits).ok()
		agent.comesToPrint(liveLook, "2\n3\n4\n5\n")
		agent.leave().ok()
		w.expectPending("")
	})
}

func TestNamesInUseAreRefreshedToo(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.needsOnPath("python3")
		w.host(`mkdir d; echo 1 > open; echo 1 > removed; echo 1 > d/a`).ok()
		agent := w.resident()
		w.expectPending("") // by now the host is watched
		// A listing is kept while the descriptor through which it was read is open.
		agent.prints(`exec 3<open 4<removed; echo box > d/b; exec 5<d; mkdir made; cd made; python3 -c 'import os; os.listdir(5)'`, "")
		w.host(`echo 2 > t; mv t open; rm removed; echo 3 > d/c; mkdir made; echo 4 > made/host`).ok()
		w.box(`cat open made/host; ls d; test ! -e removed`).ok().prints("2\n4\na\nb\nc\n")
		agent.prints("cat <&3; cat host", "1\n4\n")
		w.expectPending("added d/b")

		agent.prints("echo 5 > ../open; rm host", "")
		w.cordon("apply").ok()
		w.host("cat open; ls made").prints("5\n")
		agent.leave().ok()
	})
}

func TestAPathThatStaysStaleIsNeverOverwritten(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.host(`echo local > .gitignore; echo 1 > local`).ok()
		agent := w.resident()
		agent.prints("exec 3<local", "")
		w.host("echo host > t; mv t local").ok()
		w.cordon("status").ok()
		agent.prints("echo box >> local; cat local", "1\nbox\n")
		w.cordon("apply", "--ignored").exits(1).says("conflict in local")
		agent.leave().ok()
		w.cordon("apply", "--ignored").exits(1).says("conflict in local")
	})
}

func TestARefreshShowsNoNewSecret(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("old.key", "first-secret")
		w.write(".gitignore", "*.key\n")
		w.gitInit()
		w.warmUp("--hide", "*.key")
		const look = "cat old.key new.key plain .git/config 2>&1 || true"
		w.box(look).ok()
		w.host(`echo second-secret > t; mv t old.key; echo third-secret > new.key; echo in-the-open > plain
			git remote add origin https://me:fourth-secret@example.test/r.git`).ok()
		w.host(look).shows("second-secret", "third-secret", "fourth-secret")
		w.box(look).ok().shows("in-the-open", "example.test/r.git").omits("-secret")
		w.box("git commit -q --allow-empty -m work").ok()
		w.cordon("apply").ok().says("fast-forwarded")
		w.box(look).ok().omits("-secret")
		w.expectPending("", "--ignored")
	})
}

func TestARefreshKeepsAGitDirectoryOfAnyNameClean(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.needsOnPath("git")
	w.host("git init -q --separate-git-dir store; git remote add one https://me:first-secret@example.test/1.git").ok()
	w.warmUp()
	w.box("cat store/config").ok().shows("1.git").omits("-secret")
	w.host("git remote add two https://me:second-secret@example.test/2.git; grep -c secret store/config").prints("2\n")
	w.box("cat store/config").ok().shows("1.git").omits("-secret")
}

func TestARefreshLeavesOtherMountsInPlace(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("through", "1\n")
	w.warmUp("--read", w.path("through"), "--pids", "8")
	const write = "echo box > through"
	w.box(write).says("Read-only")
	w.host("echo 2 > t; mv t through; echo 3 > other").ok()
	w.box("cat other; " + write).prints("3\n").says("Read-only")
}

func TestALiveBoxFollowsTheHostsCommits(t *testing.T) {
	for name, place := range map[string]string{"main": "", "linked": "git worktree add -q ../linked"} {
		t.Run(name, func(t *testing.T) {
			eachUser(t, func(_ *testing.T, w *world) {
				w.write("a", "1\n")
				w.gitInit()
				if place != "" {
					w.host(place).ok()
					w.project = w.home + "/src/linked"
					w.dir = w.project
				}
				agent := w.resident()
				const state = "git log --format=%s; git status --short"
				agent.prints("touch a; "+state, "first\n")
				w.host("echo 2 > a; git commit -qam second").ok()
				w.box(state).ok().prints("second\nfirst\n")

				agent.prints("echo 3 > b; git add b; git commit -qm third", "")
				w.cordon("status").ok().shows("1 commit", "third")
				w.cordon("apply").ok().says("fast-forwarded")
				w.host(state).prints("third\nsecond\nfirst\n")
				agent.prints(state, "third\nsecond\nfirst\n")
				w.cordon("undo").ok()
				w.host(state).prints("second\nfirst\n")
				agent.prints(state, "third\nsecond\nfirst\n")
				w.cordon("apply").ok().says("fast-forwarded")

				w.host("echo 4 > b; git commit -qam fourth").ok()
				agent.comesToPrint(state+"; cat b", "fourth\nthird\nsecond\nfirst\n4\n")
				agent.prints("echo 5 > b; git commit -qam dropped; lock=$(git rev-parse --git-path index.lock); touch $lock", "")
				w.cordon("discard").exits(1).says("git is busy in the box")
				agent.prints("rm $lock", "")
				w.cordon("discard").ok().says("1 commit")
				agent.prints(state+"; cat b", "fourth\nthird\nsecond\nfirst\n4\n")
				agent.leave().ok()
				w.cordon("status").ok().shows("no changes")
				w.host("git fsck --strict").ok()
			})
		})
	}
}

func TestACopyInUseIsRefusedByName(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("a", "1\n")
		w.warmUp("--copy")
		agent := w.resident()
		agent.prints("echo box > b", "")
		w.cordon("apply").exits(1).says("works on a copy")
		w.cordon("status").ok().says("works on a copy")
		w.write("a", "2\n")
		w.box("cat a").ok().prints("1\n").says("does not see the host's latest edits")
		agent.leave().ok()
		w.cordon("diff").ok().shows("+box").says("digest ").omits("no digest")
		w.cordon("apply").ok()
		w.host("echo host >> b").ok()
		w.box("cat a b").ok().prints("2\nbox\nhost\n")
	})
}
