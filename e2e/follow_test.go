//go:build linux

package e2e

import "testing"

func TestACommitInTheBoxDoesNotUndoTheHosts(t *testing.T) {
	onBothWorkspaces(t, func(t *testing.T, flags ...string) {
		w := gitWorld(t, "")
		w.box("echo box >> a", flags...).ok()
		w.host("sed -i s/1/host/ a; chmod +x a; git commit -qam host").ok()
		w.box("git diff --numstat --summary; git commit -qam box", flags...).ok().prints("1\t0\ta\n")
		w.cordon("diff").ok().shows("+box").omits("+host", "new mode")
		w.cordon("apply").ok().says("by 1 commit")
		w.host("git status -s; git show HEAD:a | sed -n '1p;$p'").ok().prints("host\nbox\n")
	})
}

func TestAnEditMergedIntoTheBoxStaysTheUsers(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("a", "1\n2\n3\n4\n5\n")
		w.box("echo box >> a").ok()
		w.host("sed -i s/1/mine/ a").ok()
		w.box("head -1 a; echo again >> a").ok().prints("mine\n")
		w.host("sed -i s/mine/1/ a").ok()
		w.cordon("apply").ok()
		w.host("cat a").prints("1\n2\n3\n4\n5\nbox\nagain\n")
	})
}

func TestTheBoxFollowsOnceTheUserHasMergedItsCommits(t *testing.T) {
	for name, script := range map[string]string{"same branch": "", "own branch": "git checkout -qb f;"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := gitWorld(t, "")
			w.box(script + "echo box >> a; git commit -qam box").ok()
			w.cordon("apply", "--refs-only").ok()
			w.host("git merge -q refs/cordon/default;" + gitCommit("h")).ok()
			w.cordon("status").ok().shows("no changes")
			w.box("git branch --show-current; git log -1 --format=%s; git status -s; sed -i s/box/more/ a").ok().prints("main\nh\n")
			w.expectPending("modified a")
		})
	}
}

func TestWorkThatTheUserHasNotMergedStays(t *testing.T) {
	t.Parallel()
	w := gitWorld(t, "")
	w.box("git checkout -qb side;" + gitCommit("s") + "git checkout -q main;" + gitCommit("x")).ok()
	w.cordon("apply", "--refs-only").ok()
	w.host("git merge -q refs/cordon/default;" + gitCommit("h")).ok()
	w.box("git log -1 --format=%s; git log -1 --format=%s side; git status -s").ok().prints("h\ns\n")
	w.cordon("status").ok().shows("1 commit, 1 branch")
}

func TestALaterCommitSweepsUpTheUsersEdit(t *testing.T) {
	for name, c := range map[string]struct{ apply, edit, want string }{
		"pending file": {"y", "sed -i s/1/mine/ a", "your own uncommitted edits to a"},
		"applied file": {"a", "sed -i s/1/mine/ a", "your own uncommitted edits to a"},
		"no edit":      {"a", ":", "by 3 commits"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := gitWorld(t, "")
			w.box("echo box >> a; git commit -qam one;" + gitCommit("y")).ok()
			w.cordon("apply", c.apply).ok()
			w.host(c.edit).ok()
			w.box("echo more >> a; git commit -qam two").ok()
			w.cordon("apply").ok().says(c.want)
			w.host("git show HEAD:a").ok().omits("mine")
		})
	}
}

func TestARepositoryMadeInTheBoxIsPending(t *testing.T) {
	onBothWorkspaces(t, func(t *testing.T, flags ...string) {
		w := asUser(t)
		w.box("git init -q; echo x > x; git add x; git -c user.name=a -c user.email=a@b commit -qm x", flags...).ok()
		w.cordon("apply").ok().shows(".git", "git bundle")
		w.cordon("apply", ".git").exits(1)
		w.host("ls -A").prints("x\n")
		w.cordon("discard").ok()
		w.box("ls -A", flags...).ok().prints("x\n")
		w.cordon("undo").ok()
		w.box("git log --format=%s", flags...).ok().prints("x\n")
	})
}

func TestWhatTheHostsGitAndToolsAreLedToIsHeld(t *testing.T) {
	t.Parallel()
	w := gitWorld(t, `git config include.path ../team.conf; git config core.fsmonitor src/watch
printf '[core] hooksPath = own # ours\n' >> .git/config; git config --global core.hooksPath everywhere
mkdir .claude; ln -s ../agent.json .claude/settings.json`)
	w.box("mkdir own everywhere; touch team.conf src/watch own/pre-push everywhere/pre-push agent.json plain").ok()
	w.cordon("apply").ok().says("applied 1 change")
	w.expectPending("added agent.json (held), added everywhere/pre-push (held), added own/pre-push (held), added src/watch (held), added team.conf (held)")
}

func TestOpenMentionsCommitsWithoutFiles(t *testing.T) {
	t.Parallel()
	w := gitWorld(t, "")
	w.box("git commit -q --allow-empty -m empty").ok()
	w.cordon("open", "--print").ok().says("1 commit pending", "diff --commits")
}
