//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// withHarnessBox ends the box for a harness with the test.
func (w *world) withHarnessBox() {
	w.t.Cleanup(func() {
		w.dir = w.project
		w.cordon("down", "-b", "harness")
	})
}

func (w *world) containArgs(script string, flags ...string) []string {
	return append(append([]string{"contain", "--project", w.project}, flags...), "--", "sh", "-ec", script)
}

// viaContain runs a line of shell as a hook would have it run.
func (w *world) viaContain(script string, flags ...string) result {
	w.t.Helper()
	return w.cordon(w.containArgs(script, flags...)...)
}

func (r result) saysNothing() {
	r.t.Helper()
	if r.stderr != "" {
		r.fail("want nothing on stderr")
	}
}

func TestContainRunsInAWarmBoxThatWritesThrough(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.withHarnessBox()
		w.write(w.home+"/decoy", "private")
		w.mkdir("sub")
		w.gitInit()
		w.host("cat ~/decoy").ok().prints("private")
		w.viaContain("cat ~/decoy").exits(1).prints("")
		w.dir = w.path("sub")
		cmd := w.command("cordon", w.containArgs("cat > file; echo kept > /tmp/x; pwd; echo $CORDON_BOX; exit 7", "--from", "claude")...)
		cmd.Stdin = strings.NewReader("input")
		w.run(cmd).exits(7).prints(w.dir + "\nharness\n").saysNothing()
		w.host("cat file").prints("input")
		w.viaContain("cat /tmp/x; env -i /run/cordon/bin/cordon contain --project /none -- /bin/sh -c 'exit 9'").exits(9).prints("kept\n")
		w.cordon("log", "-b", "harness", "--json").ok().shows(`"claude"`)
		w.viaContain("getent hosts refused.test").says("refused by policy: refused.test")

		// As for a harness that signals its command's process group.
		l := w.startCommand(w.command("cordon", w.containArgs(`trap 'wait; exit 3' TERM; sh -c "trap 'echo child; exit' TERM; echo ready; while :; do sleep 0.05; done" & wait`)...))
		must(t, l.cmd.Process.Signal(syscall.SIGTERM))
		l.wait().exits(3).prints("child\n")
	})
}

func TestContainStartsOneBoxUnderARace(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.withHarnessBox()
	const race = `for i in 1 2 3 4 5 6; do cordon contain -- sh -c 'echo x >> /tmp/count' & done; wait; cordon contain -- wc -l /tmp/count`
	w.host(race).ok().prints("6 /tmp/count\n").saysNothing()
	w.write("cordon.toml", "network.deny = ['example.test']")
	w.host(race).ok().prints("6 /tmp/count\n").saysNothing()
}

func TestContainFollowsTheConfiguration(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.withHarnessBox()
	config := w.home + "/.config/cordon/config.toml"
	w.write(w.home+"/shared/note", "shared\n")
	w.write("notes", "notes\n")
	w.setenv("PASSED", "passed")
	const look = "cat ~/shared/note notes 2>/dev/null || :; echo ${PASSED:-unset}"
	w.write(config, "files.read = ['~/shared']\nrun = {env = ['PASSED'], rm = true, box = 'mine', yolo = true}")
	w.viaContain(look).ok().prints("shared\nnotes\npassed\n")
	w.write(config, "files.read = ['~/shared']")
	w.viaContain(look).ok().prints("shared\nnotes\nunset\n")

	old := w.startCommand(w.command("cordon", w.containArgs("echo ready; read x")...))
	w.write(config, "")
	w.viaContain(look).ok().prints("notes\nunset\n")
	old.wait().exits(125).says("its policy has changed")
	w.write("cordon.toml", "files.hide = ['notes']")
	w.viaContain(look).ok().prints("unset\n")

	for file, cause := range map[string]string{"nonsense": "cordon.toml", "run.workspace = 'review'": "write through"} {
		w.write("cordon.toml", file)
		w.viaContain("echo ran").exits(125).prints("").says(cause)
	}
	w.write("cordon.toml", "")
}

func TestContainRunsNothingIfItFails(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	refused := func(r result, cause string) { t.Helper(); r.exits(125).prints("").says(cause) }
	w.mkdir(w.home + "/.ssh")
	w.dir = w.home + "/.ssh"
	refused(w.viaContain("echo ran"), "outside the project")
	refused(w.cordon("contain", "echo", "ran"), "hidden directory")
	w.dir = w.project
	refused(w.cordon("contain", "--project", "missing", "echo", "ran"), "missing")
	refused(w.viaContain("echo ran", "--cwd-to", "3"), "--cwd-to")
	refused(w.host("cordon contain --cwd-to 3 echo ran 3>&1"), "SHELL -c SCRIPT")

	keeper := w.warm()
	refused(w.viaContain("echo ran", "-b", "default"), "live for other work")
	if !isRunning(keeper) {
		t.Error("the user's own box was ended")
	}
	w.write(w.root+"/file", "")
	refused(w.host(fmt.Sprintf("XDG_STATE_HOME=%s/file cordon contain echo ran", w.root)), "state directory")
}

func TestContainTellsTheLastWorkingDirectory(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.withHarnessBox()
	w.mkdir("a b")
	must(t, os.Symlink(w.home, w.path("out")))
	last := func(script string) result {
		t.Helper()
		return w.run(w.command("sh", "-c", `cordon contain --cwd-to 3 -- sh -ec "$0" 3>&1 >&2`, script))
	}
	last("cd 'a b'; exit 4").exits(4).prints(w.path("a b") + "\n").saysNothing()
	last("# only a comment").ok().prints(w.project + "\n")
	last("cd /tmp").ok().prints("")
	last(`trap - EXIT; echo "$PWD/out" > $CORDON_CWD_FILE`).ok().prints("")
	last(`trap - EXIT; mkfifo $CORDON_CWD_FILE`).ok().prints("")
	w.viaContain("ls -A ~ | grep cordon-cwd").exits(1)
	w.viaContain(`cordon contain --cwd-to 3 -- sh -c 'cd a*' 3>&1`).ok().prints(w.path("a b") + "\n")
}
