//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

// inMounts runs a script as the world's user in a mount namespace of its own,
// once mounts has set that up.
func (w *world) inMounts(mounts, script string) result {
	w.t.Helper()
	unshare := testenv.Program(w.t, "unshare")
	if w.uid == 0 {
		return w.run(w.command(unshare, "--mount", "sh", "-ec", mounts+"\n"+script))
	}
	return w.run(w.command(unshare, "--map-root-user", "--mount", "sh", "-ec",
		mounts+"\n"+`exec unshare --map-user=1000 --map-group=1000 sh -ec "$0"`, script))
}

func TestCopyGivesTheSameChangesAsAnOverlay(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		for _, name := range []string{"edit", "gone", "mode", "touched", "dir/a", "dir/sub/b", "again/a", "again/b", "swap/a"} {
			w.write(name, name+"\n")
		}
		w.write(".gitignore", "out/\n")
		w.gitInit()
		before := w.snapshot(".")
		for _, script := range []string{
			"echo more >> edit; rm gone; chmod +x mode; touch touched; git mv dir moved; rm -r again swap; echo file > swap",
			"mkdir again out empty; echo again/a > again/a; echo built > out/x; ln -s edit link; git status --short",
			"cat out/x; test ! -e again/b; git add -A; git commit -qm work; git status --short",
		} {
			want := w.box(script, "-b", "overlay").ok().omits("copying").stdout
			w.box(script, "--copy").ok().prints(want).says("copying workspace")
			w.cordon("diff").ok().prints(w.cordon("diff", "-b", "overlay").ok().shows("+more").stdout)
		}
		const look = "find . -path ./.git -prune -o -printf '%p %y %m\n' | sort; git log --format=%s"
		w.box(look).ok().omits("copying").prints(w.box(look, "-b", "overlay", "--copy").ok().stdout)
		if w.snapshot(".") != before {
			t.Error("the project has changed")
		}
	})
}

func TestCopyFollowsApplyDiscardAndTheHost(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("a", "1\n")
		w.write("b", "1\n")
		w.write("c", "1\n")
		run := w.start("echo 2 | tee a > b; echo ready; read x", "--copy")
		w.write("c", "host\n")
		run.finish().ok().says("2 changes")
		w.cordon("apply", "a").ok()
		w.cordon("discard").ok()
		w.box("cat a b c; echo 3 > a", "--copy").ok().prints("2\n1\nhost\n")
		w.host("cat a b c").prints("2\n1\nhost\n")
	})
}

func TestCopyKeepsSecretsOut(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.gitInit()
		w.write(".env", "hunter2\n")
		w.host("git remote add origin https://me:hunter2@example.test/r.git").ok()
		const look = "cat .env .git/config 2>&1 || true"
		w.host(look).shows("hunter2\n", ":hunter2@")
		w.box(look, "--copy", "--hide", ".env").ok().shows("example.test").omits("hunter2", "pending")
		w.host("grep -r hunter2 " + w.state + "/boxes/*/default/project/copy").exits(1)
	})
}

func TestCopyOfAKilledRunIsNotLost(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("a", "1\n")
	run := w.start("rm a; echo work > b; echo ready; read x", "--copy")
	must(t, run.cmd.Process.Kill())
	run.wait()
	w.cordon("apply").ok()
	w.host("ls; cat b").prints("b\nwork\n")
}

func TestProjectThatHoldsAnotherMount(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.mkdir("data")
		r := w.inMounts("mount -t tmpfs -o mode=755 none data; echo far | tee data/a > data/b", `
			cordon run -- sh -c 'cat data/a; echo near > data/a; rm data/b'
			cat data/a; cordon apply >&2; ls data; cat data/a`)
		r.ok().prints("far\nfar\na\nnear\n").says("another mount")
		if strings.Count(r.stderr, "copying workspace") != 1 {
			r.fail("want one line that says so")
		}
	})
}

func TestProjectWithFilesOfAnotherGroup(t *testing.T) {
	t.Parallel()
	needRoot(t)
	for path, firstRunKnows := range map[string]bool{"top": true, "deep/down": false} {
		w := asUser(t)
		w.write(path, "1\n")
		must(t, os.Chown(w.path(path), w.uid, w.gid+1))
		if !firstRunKnows {
			run := w.start("echo ready; read x")
			eventually(t, "the survey's end", func() bool { return w.host("test -s "+w.state+"/boxes/*/default/project/survey").code == 0 })
			run.finish().ok().says("later runs will use the copying workspace")
		}
		w.box("echo 2 >> "+path).ok().says("copying workspace", path+" belongs to another group", "1 change")
		w.cordon("diff").ok().shows("+2")
	}
}

// An overlay cannot be another's upper layer, and takes no whiteout. That is
// where cordon's state lies in most containers.
func TestFileSystemThatOverlayfsRefuses(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("a", "1\n")
		w.write("dir/b", "1\n")
		w.write("dir/c", "1\n")
		w.setenv("XDG_STATE_HOME", w.root+"/state")
		const mounts = `(cd ~/..; mkdir l u w state; mount -t overlay -o userxattr,lowerdir=l,upperdir=u,workdir=w none state)`
		w.inMounts(mounts, `cordon run -- sh -c 'echo 2 > a; rm -r dir'
			cordon run --workspace readonly ls
			cordon discard dir/c >&2; cordon apply >&2; cat a; ls dir
			cordon undo >&2; ls dir; cordon verify >&2`).
			ok().prints("a\n2\nc\nb\nc\n").says("copying workspace", "refuses an overlay")
	})
}
