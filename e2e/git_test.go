//go:build linux

package e2e

import (
	"strings"
	"testing"
)

// gitWorld has a repository with one commit. Commands run where setup ends.
func gitWorld(t *testing.T, setup string) *world {
	w := asUser(t)
	w.write("a", "1\n2\n3\n4\n5\n6\n7\n8\n9\n")
	w.write("src/b", "b\n")
	w.gitInit()
	w.dir = w.line("git config --global protocol.file.allow always; {\n:\n" + setup + "\n} >&2; pwd")
	return w
}

// line returns what a script prints on the host, trimmed.
func (w *world) line(script string) string {
	w.t.Helper()
	return strings.TrimSpace(w.host(script).ok().stdout)
}

// gitCommit is a script that commits a new file with its name as the subject.
func gitCommit(name string) string {
	return "mkdir -p $(dirname " + name + "); echo " + name + " > " + name + "; git add -f " + name + "; git commit -qm " + name + " " + name + "\n"
}

// gitState is all that git's user sees of a repository.
const gitState = "git symbolic-ref -q HEAD || :; git for-each-ref; git ls-files -s; git status -s; git diff; git stash list"

func onBothWorkspaces(t *testing.T, test func(t *testing.T, flags ...string)) {
	t.Helper()
	t.Parallel()
	t.Run("overlay", func(t *testing.T) { test(t) })
	t.Run("copy", func(t *testing.T) { test(t, "--copy") })
}

func TestGitWorksInEveryLayout(t *testing.T) {
	const second = "echo b2 > src/b; git commit -qam second; git config uploadpack.allowFilter true; cd ..\n"
	for name, setup := range map[string]string{
		"plain":            "",
		"subdirectory":     "cd src",
		"detached":         "git checkout -q --detach",
		"worktree":         "git worktree add -q ../w; cd ../w/src",
		"worktree of bare": "git clone -q --bare . ../b.git; git -C ../b.git worktree add -q ../w main; cd ../w",
		"worktree in bare": "git clone -q --bare . ../b.git; git -C ../b.git worktree add -q w main; cd ../b.git/w",
		"submodule":        "git clone -q . ../s; git submodule -q add ../s lib/s; git commit -qm sub; cd lib/s",
		"separate git dir": "git clone -q --separate-git-dir ../g . ../w; cd ../w",
		"linked git dir":   "mv .git .store; ln -s .store .git; echo .store > .git/info/exclude",
		"shallow":          second + "git clone -q --depth 1 file://$PWD/project w; cd w",
		"partial, sparse":  second + "git clone -q --filter=blob:none --sparse file://$PWD/project w; cd w",
		"split index":      "git config core.splitIndex true; git update-index --split-index",
		"sha256":           "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm first",
		"unborn":           "rm -rf .git a src; git init -q",
	} {
		t.Run(name, func(t *testing.T) {
			onBothWorkspaces(t, func(t *testing.T, flags ...string) {
				w := gitWorld(t, setup+"\necho mine > mine; echo staged > staged; git add staged")
				status, state := w.host("git status -s").ok().stdout, w.line(gitState)
				before := w.snapshot(w.home + "/src")
				w.box("git status -s", flags...).ok().prints(status)
				w.box(gitCommit("x")+"git branch side", flags...).ok().says("1 commit")
				w.box("echo more >> x; git stash -q -- x;"+gitCommit("y"), flags...).ok()
				w.cordon("status").ok().shows("2 changes, 2 commits, 1 branch, 1 stash").omits("mine", "staged", "note")
				w.cordon("diff", "--commits").ok().shows("+more", "+y")
				if w.snapshot(w.home+"/src") != before {
					t.Fatal("the repository changed before the apply")
				}

				w.cordon("apply").ok().says("fast-forwarded", "by 2 commits", "refs/cordon-refs/default/heads/side", "refs/cordon-refs/default/stash/")
				w.host("git fsck --no-dangling >&2; git log -2 --format=%s; git log -1 --format=%s refs/cordon/default").ok().prints("y\nx\ny\n")
				w.host("git diff-files --quiet -- x y; git status -s").ok().prints(status)
				w.cordon("status").ok().shows("no changes")
				w.box("git log -1 --format=%s; git status -s", flags...).ok().prints("y\n" + status).omits("has moved")

				w.cordon("undo").ok().says("2 changes, 2 commits")
				if got := w.line(gitState); got != state {
					t.Fatalf("after the undo:\n%s\nwant:\n%s", got, state)
				}
				w.box("git log -1 --format=%s; git stash list | wc -l; git status -s", flags...).ok().prints("y\n1\n" + status)
				w.cordon("apply").ok().says("by 2 commits")
			})
		})
	}
}

func TestAFolderWithoutGit(t *testing.T) {
	onBothWorkspaces(t, func(t *testing.T, flags ...string) {
		w := asUser(t)
		w.box("echo x > x", flags...).ok()
		w.cordon("apply", "--commit").exits(2).says("not a git repository")
		w.cordon("apply").ok()
		w.host("ls -A").prints("x\n")
	})
}

func TestTheHostMovesBetweenRuns(t *testing.T) {
	onBothWorkspaces(t, func(t *testing.T, flags ...string) {
		const look = "git branch --show-current; git log -1 --format=%s; git status -s"
		w := gitWorld(t, "")
		w.box("git gc -q; touch a; git status", flags...).ok()
		w.host("git checkout -qb other;" + gitCommit("h") + "git gc -q").ok()
		w.box(look, flags...).ok().prints("other\nh\n").omits("the host")

		w.box("echo x > x; git add x", flags...).ok()
		w.host("git checkout -q main").ok()
		w.cordon("status").ok().shows("the host has switched from other to main")
		w.box(look, flags...).ok().prints("main\nfirst\n?? x\n").says("the host has switched from other to main")

		w.box(gitCommit("x"), flags...).ok()
		w.host(gitCommit("i")).ok()
		w.box(look, flags...).ok().prints("main\nx\n?? i\n").says("the host's main has moved")
		w.expectPending("added x")
		w.cordon("apply").ok().says("no fast-forward", "main has moved", "refs/cordon/default").omits("git reset")
		w.host(look + "; git log --format=%s refs/cordon/default").ok().prints("main\ni\n?? x\nx\nfirst\n")
	})
}

func TestTheUserCommitsDuringARun(t *testing.T) {
	onBothWorkspaces(t, func(t *testing.T, flags ...string) {
		w := gitWorld(t, "")
		run := w.start(gitCommit("x")+"echo ready; read go;"+gitCommit("y"), flags...)
		w.host(gitCommit("mine")).ok()
		w.cordon("status").ok().omits("cordon run -- true")
		run.finish().ok()
		w.cordon("status").ok().shows("2 changes, 2 commits", "main has moved").omits("  mine", " mine\n")
		w.cordon("apply").ok().says("no fast-forward")
		w.host("git log --format=%s; git status -s").ok().prints("mine\nfirst\n?? x\n?? y\n")
	})
}

func TestCommitsOfAKilledRunAreNotLost(t *testing.T) {
	onBothWorkspaces(t, func(t *testing.T, flags ...string) {
		w := gitWorld(t, "")
		run := w.start("git commit -q --allow-empty -m kept; echo ready; read go", flags...)
		must(t, run.cmd.Process.Kill())
		run.wait()
		w.cordon("rm", "default").exits(1).says("pending work")
		w.cordon("apply").ok().says("by 1 commit")
		w.host("git log -1 --format=%s").ok().prints("kept\n")
	})
}

func TestCommitsOutliveTheGitDirectory(t *testing.T) {
	onBothWorkspaces(t, func(t *testing.T, flags ...string) {
		w := gitWorld(t, "")
		w.box(gitCommit("x"), flags...).ok()
		w.box("rm -rf .git", flags...).ok().says("1 commit")
		w.box("git log --format=%s; git status -s", flags...).ok().prints("x\nfirst\n")
		w.cordon("apply").ok().says("by 1 commit")
	})
}

func TestCommitsInASubmodule(t *testing.T) {
	onBothWorkspaces(t, func(t *testing.T, flags ...string) {
		w := gitWorld(t, "git clone -q . ../s; git submodule -q add ../s lib/s; git commit -qm sub")
		w.box("cd lib/s;"+gitCommit("x")+"cd ../..; git commit -qam bump", flags...).ok()
		w.cordon("status").ok().shows("x (in submodule lib/s)")
		w.cordon("apply", "--commit").exits(1).says("lib/s/x cannot be committed")
		w.cordon("apply").ok().says("they move the submodule lib/s")
		w.host("git -C lib/s log -1 --format=%s $(git rev-parse refs/cordon/default:lib/s); cat lib/s/x").ok().prints("x\nx\n")
	})
}

func TestNothingThatTheBoxChoseRunsOnTheHost(t *testing.T) {
	t.Parallel()
	// The user's hooks, monitor and filter all lead to a script in the project.
	w := gitWorld(t, `mkdir tools; printf '#!/bin/sh\ncat\n' > tools/run; chmod +x tools/run
for hook in reference-transaction post-index-change pre-commit post-commit; do ln -s run tools/$hook; done
echo 'a filter=f diff=f' > .gitattributes; git add .; git commit -qm tools
for key in core.fsmonitor filter.f.clean diff.f.textconv; do git config $key tools/run; done; git config core.hooksPath tools`)
	w.box(`printf '#!/bin/sh\ntouch ~/ran; cat\n' > tools/run; echo 2 > a; git commit -qam trap </dev/null; echo n > n
git config core.fsmonitor 'touch ~/ran'`).ok()
	for _, command := range []string{"status", "diff --commits", "apply . tools/run", "undo", "apply --commit n tools/run", "apply"} {
		if w.cordon(strings.Fields(command)...).ok(); w.exists(w.home + "/ran") {
			t.Fatalf("%s ran the box's script", command)
		}
	}
	w.host("git status; test -e ~/ran").ok()
}

func TestAnObjectThatFailsFsckStaysInTheBox(t *testing.T) {
	t.Parallel()
	w := gitWorld(t, "")
	w.box(`echo x > x; git update-ref HEAD $(git commit-tree -p HEAD -m bad $(printf '100644 blob %s\t.GIT\n' $(git rev-parse HEAD:a) | git mktree))`).says("hasDotgit")
	before := w.snapshot(".git")
	w.cordon("apply").ok().says("hasDotgit")
	if w.snapshot(".git") != before {
		t.Error("the git directory changed")
	}
	w.cordon("rm", "default").exits(1)
	w.cordon("discard").ok()
	w.box("git log --format=%s").ok().prints("first\n")
}

func TestBorrowedObjectsAreShownOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	w := gitWorld(t, "git clone -q --shared . ../w; cd ../w")
	w.box("git log").exits(128).says("--read " + w.project + "/.git/objects")
	w.box(gitCommit("x"), "--read", w.project+"/.git/objects").ok().omits("borrows")
	w.cordon("apply").ok().says("by 1 commit")
}
