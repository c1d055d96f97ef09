//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

// shimmed installs shims, and returns the lines that put them to use.
func (w *world) shimmed(programs ...string) string {
	w.t.Helper()
	testenv.Program(w.t, "bash")
	w.withHarnessBox()
	return w.cordon(append([]string{"shim", "install"}, programs...)...).ok().says("careless", "cordon run").stdout
}

func (w *world) shimDir() string { return w.home + "/.local/share/cordon/shims" }

func TestShimsRunProgramsAndTheShellInTheBox(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write(w.home+"/decoy", "private")
		w.write("sub/script", "#!/bin/sh\necho $CORDON_BOX $1")
		w.gitInit()
		use := w.shimmed("cat", "touch")
		w.host("cat ~/decoy").ok().prints("private")
		w.host(use + "cat ~/decoy").exits(1).prints("")
		w.host(use + "cd sub; touch 'a b'; ls; echo in | cat").ok().prints("a b\nscript\nin\n").saysNothing()
		w.host(use + `for how in -c -lc '-l -c'; do $SHELL $how 'echo $CORDON_BOX $0' name; done
			$SHELL sub/script arg; echo 'echo $CORDON_BOX stdin' | $SHELL; echo 'echo $CORDON_BOX $-' | $SHELL --norc -i 2>/dev/null | grep -c '^harness .*i'
			$SHELL -c 'exit 5'`).exits(5).prints(strings.Repeat("harness name\n", 3) + "harness arg\nharness stdin\n1\n")
		w.host(use + `cd ..; CORDON_PROJECT=project cat /dev/null`).exits(125).says("outside the project")

		w.cordon("shim", "list").ok().shows("cat ", "not first on PATH", "not named by SHELL").omits("active")
		w.host(use + "cordon shim list").ok().shows("active").omits("not ")
		w.cordon("shim", "uninstall", "cat", "none").exits(1).says("no shim")
		w.cordon("shim", "uninstall", "cat", "--json").ok().shows(`"touch"`).omits(`"cat"`)
		w.cordon("shim", "uninstall").ok().says("2 shims")
		if w.exists(w.shimDir()) {
			t.Error("the directory is left")
		}
	})
}

func TestShimsFailClosed(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.mkdir(w.home + "/bin")
	must(t, os.Symlink(binDir+"/cordon", w.home+"/bin/cordon"))
	w.onPath(w.home + "/bin")
	use := w.shimmed("touch")
	refused := func(cause string) {
		t.Helper()
		w.host(use + "touch ran").exits(125).says(cause)
		w.host(use + "$SHELL -c ': > ran'").exits(125).says(cause)
		if w.exists("ran") {
			t.Fatal("it ran")
		}
	}
	w.write(w.state, "a file")
	refused("state directory")
	must(t, os.Remove(w.state))
	w.host(use + "touch control").ok()
	must(t, os.Remove(w.home+"/bin/cordon"))
	refused("is gone")
	w.cordon("shim", "list").ok().shows("is gone")
	w.shimmed()
	w.host(use + "touch ran; test -e ran").ok()
}

func TestShimsCarryMovedDirectories(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	plain := w.env
	w.setenv("XDG_STATE_HOME", w.root+"/it's state")
	w.setenv("XDG_CONFIG_HOME", w.root+"/config")
	w.setenv("XDG_DATA_HOME", w.root+"/my data")
	w.write(w.root+"/config/cordon/config.toml", "run.env = ['FROM=moved']")
	cmd := w.command("sh", "-c", w.shimmed()+`"$SHELL" -c 'echo $FROM'`)
	cmd.Env = plain
	w.run(cmd).ok().prints("moved\n")
	if w.exists(w.state) {
		t.Error("it used the usual state directory")
	}
}

func TestShimsNeverRecurse(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.gitInit()
	use := w.shimmed("git", "sh", "env", "printenv", "bash")

	// cordon's own git, and a review box, have nothing to do with the other box.
	w.host(use + `cordon run -q -- sh -c 'echo $PATH $SHELL; echo > f; git add f; git commit -qm two'; cordon apply`).ok().omits("shims")
	w.host("git log -1 --format=%s").prints("two\n")
	w.cordon("status", "-b", "harness").exits(2)

	// A notify command runs on the host, with the real programs.
	w.write(w.home+"/tell", "#!/bin/sh\nenv > ~/told\ncd \"$CORDON_QUESTION_PROJECT\" && exec cordon approve -b harness $CORDON_QUESTION_ID")
	w.operatorSays("approvals.notify = ['~/tell']\n[[rule]]\naction = 'exec'\nmatch = 'git tag*'\ndecision = 'ask'\n")
	w.host(use + "git tag asked").ok()
	w.host("git tag; cat ~/told").shows("asked\n", "CORDON_QUESTION_BOX=harness").omits("shims", "CORDON_BOX=")

	// A link brings a shim into the box's view, and onto its PATH.
	w.mkdir(w.home + "/bin")
	must(t, os.Symlink(w.shimDir()+"/git", w.home+"/bin/git"))
	w.onPath(w.home + "/bin")
	w.cordon("down", "-b", "harness").ok()
	w.host(use + `$SHELL -c 'command -v git; git log -1 --format=%s; env -i ~/bin/git log -1 --format=%s'`).ok().prints(w.home + "/bin/git\ntwo\ntwo\n")
	w.host(use + `cordon run -q -- git commit -qm three --allow-empty; cordon apply`).says("cordon itself has started its shim")
}
