//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

func TestWhatStopsAFastForward(t *testing.T) {
	for name, c := range map[string]struct {
		before, script, after string
		paths                 []string
		reason                string
	}{
		"a held path":           {script: gitCommit(".envrc"), reason: ".envrc, which is held"},
		"held, then removed":    {script: gitCommit(".envrc") + "git rm -q .envrc; git commit -qm gone", reason: ".envrc, which is held"},
		"held, and swapped":     {script: gitCommit(".envrc") + "echo benign > .envrc", paths: []string{".envrc", "x"}, reason: "their .envrc differs"},
		"a link, swapped":       {script: "ln -s /etc l; git add l; git commit -qm l; ln -sfn a l", reason: "their l differs"},
		"an unselected path":    {script: gitCommit("y"), paths: []string{"x"}, reason: "y, which is not among"},
		"an ignored path":       {before: "echo y > .git/info/exclude", script: gitCommit("y"), reason: "y, which is not among"},
		"only in the commit":    {script: gitCommit("y") + "rm y", reason: "y, which is not among"},
		"the user's edits":      {before: "echo mine >> a", script: "echo 0 >> a; git commit -qam all", reason: "your own uncommitted edits to a"},
		"the user's staging":    {before: "echo mine > m; git add m", script: "git commit -qm all", reason: "your own uncommitted edits to m"},
		"staged since":          {script: "sed -i 1d a; git commit -qam a", after: "echo mine >> a; git add a", reason: "you have staged"},
		"another branch":        {script: "git checkout -qb f;" + gitCommit("y"), reason: "the box is on f and the host on main"},
		"rewritten history":     {script: "git checkout -q --orphan o; git commit -qm new; git branch -M main", reason: "rewritten"},
		"a merge in the box":    {script: "git checkout -qb f HEAD~;" + gitCommit("y") + "git checkout -q main; git merge --no-commit f", reason: "box is in the middle of a merge"},
		"a merge on the host":   {before: "git checkout -qb f;" + gitCommit("y") + "git checkout -q main", after: "git merge --no-ff --no-commit f", reason: "project is in the middle of a merge"},
		"held by configuration": {before: `mkdir -p ~/.config/cordon; printf '[files]\nhold = ["y"]\n' > ~/.config/cordon/config.toml`, script: gitCommit("y"), reason: "y, which is held"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := gitWorld(t, c.before)
			tip := w.box("{\n" + gitCommit("x") + c.script + "\n} >&2; git rev-parse HEAD").ok().stdout
			index := w.line("{ :\n" + c.after + "\n} >&2; git ls-files -s")
			w.cordon(append([]string{"apply"}, c.paths...)...).ok().says("no fast-forward", c.reason, "refs/cordon/default")
			w.host("git log --format=%s; cat x; git ls-files -s; git rev-parse refs/cordon/default").ok().prints("first\nx\n" + index + "\n" + tip)
		})
	}
}

func TestTheHintToMergeWorks(t *testing.T) {
	t.Parallel()
	w := gitWorld(t, "")
	w.box(gitCommit("x")).ok()
	w.host(gitCommit("h")).ok()
	w.cordon("apply").ok().says("cordon undo && cordon apply --refs-only && git merge refs/cordon/default")
	w.cordon("undo").ok()
	w.cordon("apply", "--refs-only").ok()
	w.host("git merge -q --no-edit refs/cordon/default; git status -s; git ls-files h x").ok().prints("h\nx\n")

	// A merge would bring the link to the host, so it is not suggested.
	w.box("ln -s /etc out; git add out; git commit -qm out").ok()
	w.host(gitCommit("i")).ok()
	if said := w.cordon("apply").ok().says("no fast-forward").stderr; strings.Contains(said, "git merge") {
		t.Error(said)
	}
}

func TestCommitsLandOnceAllTheirFilesAreApplied(t *testing.T) {
	t.Parallel()
	w := gitWorld(t, "")
	w.box(gitCommit("x") + gitCommit(".envrc") + "echo z > z").ok()
	w.cordon("apply").ok().says("which is held", "stay pending").omits("git reset")
	w.cordon("apply").ok().says("nothing to apply")
	w.cordon("apply", ".envrc").ok().says("by 2 commits")
	w.host("git status -s").ok().prints("?? z\n")
}

func TestAFileRejectedLaterDoesNotLand(t *testing.T) {
	t.Parallel()
	w := gitWorld(t, "")
	w.box(gitCommit("x") + gitCommit("y")).ok()
	w.cordon("apply", "x").ok()
	w.box("echo rejected > x; git commit -qam again").ok()
	w.cordon("discard", "x").ok().says("commits stay")
	w.cordon("status").ok().shows("not among the changes: x")
	w.cordon("apply").ok().says("x, which is not among")
}

func TestAnEditAfterTheRunStaysUncommitted(t *testing.T) {
	t.Parallel()
	w := gitWorld(t, "")
	w.box("sed -i 1d a; git commit -qam a").ok()
	w.host("echo mine >> a").ok()
	w.cordon("apply").ok().says("by 1 commit")
	w.host("git diff --numstat").ok().prints("1\t0\ta\n")
}

func TestTheDigestCoversCommits(t *testing.T) {
	t.Parallel()
	w := gitWorld(t, "")
	w.box(gitCommit("x")).ok()
	var diff struct {
		Digest  string
		Commits []struct{ Subject string }
	}
	w.cordon("diff", "--json").ok().decode(&diff)
	if len(diff.Commits) != 1 || diff.Commits[0].Subject != "x" {
		t.Fatalf("got %+v", diff)
	}
	w.cordon("diff").ok().says(diff.Digest, "--commits")
	before := w.snapshot(".")
	w.cordon("apply", "--dry-run", "--commit", "--digest", diff.Digest).ok().says("would fast-forward main")
	w.box(`git commit -q --amend -m "$(printf 'x\033[2J')"`).ok()
	w.cordon("status").ok().omits("\x1b")
	w.onTerminal("diff", "--commits", "--no-pager").omits("\x1b[2J")
	w.cordon("apply", "--digest", diff.Digest).exits(1)
	if w.snapshot(".") != before {
		t.Error("the project changed")
	}
}

func TestNoEarlierCommitIsOverwritten(t *testing.T) {
	t.Parallel()
	w := gitWorld(t, "")
	for _, c := range [][2]string{{"x", "f"}, {"y", "f/g"}} {
		w.box("git checkout -qb " + c[1] + "; git commit -q --allow-empty -m side-" + c[0] + "; git checkout -qb work main;" + gitCommit(c[0])).ok()
		w.cordon("apply", "--refs-only").ok().shows("refs/cordon/default")
		w.cordon("discard").ok().says("2 commits")
	}
	w.host("git log --all --format=%s | sort; git branch; git status -s").ok().prints("first\nside-x\nside-y\nx\ny\n* main\n")
	w.cordon("undo").ok().says("2 commits")
	w.box("git log -1 --format=%s").ok().prints("y\n")
}

func TestApplyCommitHoldsNoneOfTheUsersWork(t *testing.T) {
	onBothWorkspaces(t, func(t *testing.T, flags ...string) {
		w := gitWorld(t, `echo '*.txt text eol=crlf' > .gitattributes; git add .; git commit -qm attributes
echo mine >> a; echo staged > s; git add s; echo u > u`)
		state := w.line(gitState)
		w.box(gitCommit("x")+`echo again >> x; sed -i 1d a; rm -r src; ln -s a src; printf 'r\r\n' > r.txt; echo > 'e
e'; chmod +x e?e; echo > .envrc`, flags...).ok()
		head := w.line(`tail -1 ` + w.state + `/boxes/*/default/log.jsonl | tr -d '\n' | sha256sum | cut -c-64`)
		w.cordon("apply", "--commit", "-m", "Subject\n\nRefs: 1").ok().says("by 1 commit", "committed")
		w.host("git show --numstat --summary --format='%s%n%(trailers)'; git cat-file -p HEAD:r.txt").ok().prints("Subject\nRefs: 1\nCordon-Log: " + head + `


0	1	a
1	0	"e\ne"
1	0	r.txt
1	0	src
0	1	src/b
1	0	x
 create mode 100755 "e\ne"
 create mode 100644 r.txt
 create mode 120000 src
 delete mode 100644 src/b
r
`)
		w.host("git status -s; git diff --numstat").ok().prints(" M a\nA  s\n?? u\n1\t0\ta\n")
		w.cordon("log", "--json").ok().shows(w.line("git rev-parse HEAD"))
		w.cordon("undo").ok()
		if got := w.line(gitState); got != state {
			t.Errorf("after the undo:\n%s\nwant:\n%s", got, state)
		}
	})
}

func TestApplyCommitRefusesAndChangesNothing(t *testing.T) {
	for want, c := range map[string]struct{ before, script string }{
		"cannot be told apart":    {"echo mine >> a", "sed -i s/mine/theirs/ a"},
		"u cannot be committed":   {"echo u > u", "echo 2 >> u"},
		"you have staged changes": {"echo mine >> a; git add a", "sed -i 1d a"},
		"needs the filter lfs":    {"echo '*.bin filter=lfs' > .gitattributes", "echo > x.bin"},
		"index.lock exists":       {"touch .git/index.lock", "echo > x"},
		"failed to sign":          {"git config commit.gpgSign true; git config gpg.program false", "echo > x"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			w := gitWorld(t, c.before)
			w.box(c.script).ok()
			before, pending := w.snapshot("."), w.pendingChanges()
			w.cordon("apply", "--commit").exits(1).says(want)
			if w.expectPending(pending); w.snapshot(".") != before {
				t.Error("the project changed")
			}
		})
	}
}

func TestApplyBranch(t *testing.T) {
	t.Parallel()
	w := gitWorld(t, "")
	w.box(gitCommit("x") + "sed -i 1s/1/box/ a; echo > .envrc").ok()
	w.host("sed -i 1s/1/mine/ a; git commit -qam mine; echo dirty >> a").ok()
	for _, name := range []string{"main", "main/x", "a..b", ""} {
		w.cordon("apply", "--branch", name).exits(2)
	}
	w.cordon("apply", "-S").exits(2)
	w.cordon("apply", "--branch", "agent/fix").ok().says("on agent/fix")
	w.host("git log --format=%s agent/fix; git diff --name-only main...agent/fix; git branch --show-current; git status -s").ok().
		prints("Apply the changes of box default\nx\nfirst\na\nx\nmain\n M a\n")
	w.expectPending("added .envrc (held)")
	w.cordon("log").ok().shows("apply").omits("discard")

	w.host("git worktree add -q ../w agent/fix").ok()
	w.cordon("undo").exits(1).says("checked out")
	w.host("git worktree remove ../w").ok()
	w.cordon("undo").ok().says("took back the last apply")
	w.host("git for-each-ref --format='%(refname)'").ok().prints("refs/heads/main\n")
	w.expectPending("added .envrc (held), modified a (conflict), added x")
}

func TestUndoRefusesOnceTheBranchHasMoved(t *testing.T) {
	t.Parallel()
	w := gitWorld(t, "")
	w.box(gitCommit("x")).ok()
	w.cordon("apply").ok()
	w.host(gitCommit("mine")).ok()
	w.cordon("undo").exits(1).says("main has moved")
	w.host("git reset -q HEAD~; echo edit >> x").ok()
	w.cordon("undo").exits(1).says("x has changed")
	w.host("git log -1 --format=%s").ok().prints("x\n")
	w.cordon("status").ok().shows("no changes")
}

func TestTheSigningKeyStaysOutside(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		testenv.Program(t, "ssh-keygen")
		w.gitInit()
		// ssh-keygen refuses a user whom /etc/passwd does not know.
		if w.uid == stranger {
			w.write(w.home+"/sign", "#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; cat ~/key\n")
			w.host("echo SIGNATURE > ~/key; git config gpg.program ~/sign").ok()
		} else {
			w.host("ssh-keygen -q -t ed25519 -N '' -f ~/key; git config gpg.format ssh; git config user.signingKey ~/key").ok()
		}
		w.host("git config commit.gpgSign true").ok()
		w.box("test ! -e ~/key;" + gitCommit("x") + "echo y > y").ok()
		w.host("git config commit.gpgSign false").ok()
		w.cordon("apply", "--commit", "-S").ok()
		w.host("git cat-file commit HEAD").ok().shows("gpgsig", "SIGNATURE")
		w.host("git cat-file commit HEAD~").ok().omits("gpgsig")
	})
}

func TestRootLeavesAUsersRepositoryTheirs(t *testing.T) {
	t.Parallel()
	needRoot(t)
	w := gitWorld(t, "")
	root := *w
	root.uid, root.gid = 0, 0
	root.env = append(root.env[:len(root.env):len(root.env)], "XDG_STATE_HOME="+w.root+"/state")
	root.box(gitCommit("x") + "echo y > y").ok()
	root.cordon("apply", "--commit").ok().says("by 1 commit")
	w.host("find . -uid 0;" + gitCommit("mine") + "git gc -q").ok().prints("")
}

func TestKilledAtEveryStepWithCommits(t *testing.T) {
	for _, c := range []struct{ first, command, back string }{
		{"status", "apply --commit", "undo"},
		{"apply", "undo", "apply"},
		{"status", "discard", "undo"},
	} {
		t.Run(c.command, func(t *testing.T) {
			t.Parallel()
			w := gitWorld(t, "echo staged > s; git add s")
			w.box(gitCommit("x") + "git branch side; echo y > y").ok()
			// A git that the kill has orphaned finishes its step by itself.
			state := func() string {
				eventually(t, "git's end", func() bool { return !gitRunsIn(w.project) })
				pending, _, _ := strings.Cut(w.cordon("status").ok().stdout, "last run")
				return pending + w.line("git for-each-ref --format='%(refname) %(tree)'; git ls-files -s; git status -s")
			}
			w.cordon(c.first).ok()
			before := state()
			w.cordon(strings.Fields(c.command)...).ok()
			after := state()
			w.cordon(c.back).ok()
			rolledBack, completed := 0, 0
			for step := 1; w.killAt(step, strings.Fields(c.command)...); step++ {
				switch got := state(); got {
				case before:
					rolledBack++
				case after:
					completed++
					w.cordon(c.back).ok()
				default:
					t.Fatalf("killed at step %d:\n%s\nbefore:\n%s\nafter:\n%s", step, got, before, after)
				}
			}
			if t.Logf("%d kills rolled back, %d completed", rolledBack, completed); rolledBack < 10 || completed < 10 {
				t.Error("the kills missed the transaction")
			}
			w.cordon("verify").ok()
		})
	}
}

func gitRunsIn(dir string) bool {
	processes, _ := os.ReadDir("/proc")
	for _, p := range processes {
		if cwd, _ := os.Readlink("/proc/" + p.Name() + "/cwd"); cwd == dir {
			return true
		}
	}
	return false
}

func TestCommitsLandAfterAReviewOnlyIfAllWasAccepted(t *testing.T) {
	for want, keys := range map[string][]string{"by 1 commit": {"a"}, "numbers, which is not among": {"y", "n"}} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			w := gitWorld(t, "seq 100 > numbers; git add .; git commit -qm numbers")
			w.box("sed -i 's/^10$/ten/; s/^90$/ninety/' numbers; git commit -qam words").ok()
			p := w.openPane()
			p.startReview()
			p.press(append(keys, "Enter", "y")...)
			p.sees("applied 1 change", "1 commit", "status 0")
			if len(keys) > 1 {
				w.cordon("discard", "numbers").ok()
			}
			w.cordon("apply").ok().says(want)
		})
	}
}
