//go:build linux

package e2e

import "testing"

func TestGitUsesTheCopyInAFlatView(t *testing.T) {
	t.Parallel()
	const sub = "git clone -q . ../s; git submodule -q add ../s lib/s; git commit -qm sub; "
	for name, setup := range map[string]string{
		"plain":                   "cd src",
		"worktree":                "git worktree add -q ../w; cd ../w/src",
		"worktree in bare":        "git clone -q --bare . ../b.git; git -C ../b.git worktree add -q w main; cd ../b.git/w",
		"worktree with submodule": sub + "git worktree add -q ../w; cd ../w; git submodule -q update --init",
		"submodule":               sub + "cd lib/s",
		"separate git dir":        "git clone -q --separate-git-dir ../g . ../w; cd ../w",
		"linked git dir":          "mv .git .store; ln -s $PWD/.store .git; echo .store > .git/info/exclude",
		"core.worktree":           "git config core.worktree $PWD",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := gitWorld(t, setup+"\ngit config remote.r.url https://me:REAL@example.test/r; echo mine > mine")
			status, before := w.host("git status -s").ok().stdout, w.snapshot(w.home+"/src")
			w.box(`git status -s; top=$(git rev-parse --show-toplevel); test "${PWD#$top}" != "$PWD"; touch $top/.git
				git submodule -q foreach 'test "$(git rev-parse --show-toplevel)" = "$PWD"'
				git config remote.r.url >&2; git config by.box flat
				git init -q $TMPDIR/nested; test "$(git -C $TMPDIR/nested rev-parse --show-toplevel)" = $TMPDIR/nested
				`+gitCommit("x"), flatly).ok().prints(status).says("1 commit", "example.test/r").omits("REAL")
			// The box changes backend, both ways, with a configuration that it has edited.
			const look = `test "${PWD#$(git rev-parse --show-toplevel)}" != "$PWD"; git status -s; git config by.box;`
			w.box(look + "git config by.box native;" + gitCommit("y")).ok().prints(status + "flat\n")
			w.box(look+gitCommit("z"), flatly).ok().prints(status + "native\n")
			w.cordon("status").ok().shows("3 changes, 3 commits").omits(".git")
			if w.snapshot(w.home+"/src") != before {
				t.Fatal("the repository changed before the apply")
			}
			w.cordon("apply").ok().says("by 3 commits")
			w.host("git fsck --no-dangling >&2; git log -3 --format=%s; git status -s").ok().prints("z\ny\nx\n" + status)
		})
	}
}

func TestAWorktreeInTheProjectUsesTheCopyInAFlatView(t *testing.T) {
	t.Parallel()
	w := gitWorld(t, "echo inner > .git/info/exclude; git worktree add -q inner")
	w.box(`cd inner; test "$(git rev-parse --git-common-dir)" = "${PWD%/inner}/.git"; git worktree list | grep -c /tree; git status -s`, flatly).ok().prints("2\n")
	w.cordon("status", "--ignored").ok().shows("no changes")
}

func TestAFlatBoxNeverNeedsUserNamespaces(t *testing.T) {
	t.Parallel()
	w := gitWorld(t, "git worktree add -q ../w; cd ../w")
	run := w.start(gitCommit("x")+"echo ready; read go", flatly)
	must(t, run.cmd.Process.Kill())
	run.wait()
	// This limit belongs to the namespace that the test makes.
	w.run(w.command("unshare", "-Ur", "sh", "-ec", flatNo+`echo 0 > /proc/sys/user/max_user_namespaces
		no cordon run -b other true; cordon status
		trap 'cordon down' EXIT; cordon up `+flatly+`; echo from-the-host > late
		cordon run -- sh -ec 'cat late; echo junk > junk; `+gitCommit("y")+`'
		cordon diff; cordon discard junk; cordon apply
		cordon run -- git log -1 --format=last:%s
		cordon down; cordon undo; no test -e y; cordon apply; cordon verify`,
	)).ok().shows("1 change, 1 commit", "from-the-host", "+y", "+junk", "last:y").says("by 2 commits").omits("could not")
	w.host("git log -2 --format=%s; git status -s").ok().prints("y\nx\n?? late\n")
}
