//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestApplyWhileTheAgentCarriesOn(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.host(`mkdir src old; echo 1 > src/a; echo 1 > old/f; echo 1 > b`).ok()
		agent := w.resident()
		agent.prints(`cd src; echo 2 > a; rm -r ../old ../b; mkdir ../new; echo 3 > ../new/f`, "")
		_, digest, _ := strings.Cut(w.cordon("diff").ok().shows("+2", "+3").stderr, "digest ")
		agent.prints("echo unseen > late", "")
		w.cordon("apply", "--digest", digest).exits(1).says("not those with digest")
		agent.prints("rm late", "")
		w.cordon("apply", "--digest", digest).ok()
		w.host("ls; cat src/a new/f").prints("new\nsrc\n2\n3\n")
		w.expectPending("")

		w.cordon("undo").ok()
		w.host("ls; cat src/a").prints("b\nold\nsrc\n1\n")
		agent.prints("ls ..; cat a ../new/f", "new\nsrc\n2\n3\n")
		w.cordon("apply").ok()

		w.host(`echo 4 > src/a; echo 5 > t; mv t new/f; echo 6 > b`).ok()
		agent.comesToPrint("cat a ../new/f ../b", "4\n5\n6\n")
		w.expectPending("")
		agent.prints("echo 7 > a; echo 8 > more", "")
		agent.leave().ok()
		w.cordon("apply").ok()
		w.host("cat src/a src/more new/f").prints("7\n8\n5\n")
		w.cordon("verify").ok()
	})
}

func TestApplyOfAnOpenFileAndAWorkingDirectory(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		agent := w.resident()
		agent.prints(`mkdir -p new/deep; cd new/deep; echo 1 > a; echo 1 > b; exec 3>log; seq 9 >&3`, "")
		w.cordon("apply").ok()
		w.expectPending("")
		agent.prints("ls; echo 10 >&3; rm b; echo 2 > c", "a\nb\nlog\n")
		w.host(`cd new/deep; sed -i 's/^1$/one/' log; echo host > a; echo host > d`).ok()
		agent.comesToPrint("cat a d", "host\nhost\n")
		w.expectPending("deleted new/deep/b, added new/deep/c, modified new/deep/log")
		w.cordon("discard", "new/deep/log").exits(1).says("new/deep/log is open in the box")
		w.cordon("apply").ok()
		w.host("cd new/deep; ls; sed -n '1p;$p' log").prints("a\nc\nd\nlog\none\n10\n")

		agent.prints("echo 11 >&3; exec 3>&-", "")
		w.box("sed -n '1p;$p' new/deep/log").ok().prints("one\n11\n")
		agent.leave().ok()
		w.expectPending("modified new/deep/log")
	})
}

func TestDiscardOnALiveBox(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.needsOnPath("python3")
		w.host(`mkdir src redone; echo 1 > src/a; echo 1 > src/b; echo 1 > redone/f`).ok()
		agent := w.resident()
		// A watch keeps the kernel's idea of a file or directory alive, as a dev server's do.
		agent.prints(`mkfifo /tmp/up; python3 -c 'import ctypes, signal; c = ctypes.CDLL(None); q = c.inotify_init(); [c.inotify_add_watch(q, p, 2) for p in (b"src", b"src/a")]; open("/tmp/up", "w").close(); signal.pause()' & cat /tmp/up`, "")
		agent.prints(`echo 2 > src/a; rm src/b; rm -r redone; mkdir -p redone new/deep; echo 2 > redone/g; echo 2 > new/deep/f`, "")
		const look = "find . -type f | sort | xargs grep ''; ls"
		before := agent.do(look)
		w.cordon("discard").ok()
		agent.prints(look, w.host(look).stdout)
		w.expectPending("")
		w.cordon("undo").ok()
		agent.prints(look, before)
		w.cordon("apply").ok()
		w.host(look).prints(before)
		agent.prints("echo 3 >> src/a; cat src/a", "2\n3\n")
		w.expectPending("modified src/a")
		agent.leave().ok()
	})
}

func TestNoWriteIsLostInAnApply(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		agent := w.resident()
		agent.prints(`mkdir out; (cd out; exec 3>held; i=0; until [ -e /tmp/stop ]; do i=$((i+1)); echo $i >&3; echo $i >> reopened; echo $i > t; mv t renamed; done; echo $i > /tmp/count) &`, "")
		for range 4 {
			w.cordon("apply").ok()
		}
		count, err := strconv.Atoi(strings.TrimSpace(agent.do("touch /tmp/stop; wait; cat /tmp/count")))
		must(t, err)
		w.cordon("apply").ok()
		w.host(fmt.Sprintf("cd out; seq %d | cmp - held; cmp held reopened; ls; cat renamed", count)).ok().prints(fmt.Sprintln("held\nrenamed\nreopened\n" + strconv.Itoa(count)))
		agent.leave().ok()
	})
}

func TestAKilledApplyResumesTheBox(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.host("echo 0 > a; echo 0 > b").ok()
	agent := w.resident()
	agent.prints("exec 3>a", "")
	kills := 0
	for step := 1; ; step += 5 {
		want := fmt.Sprintln(step)
		agent.prints(fmt.Sprintf("echo %d | tee a > b", step), "")
		killed := w.killAt(step, "apply")
		agent.prints("cat a b", want+want)
		w.cordon("status").ok()
		if w.read("a") != w.read("b") {
			t.Fatalf("killed at step %d, the apply is half done", step)
		}
		w.cordon("apply").ok()
		w.host("ls -A; cat a b").prints("a\nb\n" + want + want)
		if !killed {
			break
		}
		kills++
	}
	if kills < 3 {
		t.Fatalf("it was killed only %d times", kills)
	}
	agent.leave().ok()
	w.cordon("verify").ok()
}

func TestAKilledKeeperLosesNothingAfterAnApply(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	agent := w.resident()
	agent.prints("mkdir new; cd new; echo 1 > kept; echo 1 > dropped; exec 3>log; echo 1 >&3", "")
	w.cordon("apply").ok()
	agent.prints("echo 2 >&3; rm dropped", "")
	must(t, agent.cmd.Process.Kill())
	agent.wait()
	w.write("new/kept", "host\n")
	w.cordon("apply").ok()
	w.host("ls new; cat new/*").prints("kept\nlog\nhost\n1\n2\n")
	w.cordon("verify").ok()
}

func TestTheBoxIsPausedForAnApply(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.needsOnPath("python3")
		w.gitInit()
		// The signing program runs in the middle of the apply, and looks at a
		// process that keeps debuggers of its own rank away.
		name := filepath.Base(w.root)[len("cordon-e2e-"):]
		state := fmt.Sprintf(`grep -h ^State $(grep -l '^Name:.%s$' /proc/[0-9]*/status 2>/dev/null)`, name)
		w.write(w.home+"/sign", "#!/bin/sh\n"+state+" > ~/state; exit 1\n")
		w.host("git config gpg.program ~/sign").ok()
		run := w.start(`echo 1 > a; exec python3 -c 'import ctypes; c = ctypes.CDLL(None); c.prctl(4, 0); c.prctl(15, b"` + name + `"); print("ready", flush=True); input()'`)
		w.cordon("apply", "--commit", "-S", "-m", "work").exits(1)
		w.host("cat ~/state").shows("tracing stop")
		w.host(state).ok().omits("tracing stop")
		run.finish().ok()
	})
}

func TestTheBoxFollowsAnIgnoredFileOnceApplied(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(".gitignore", "dist\n")
	agent := w.resident()
	agent.prints("mkdir dist; echo 1 > dist/a; echo 1 > dist/b", "")
	w.cordon("apply", "--ignored", "dist/a").ok()
	w.write("dist/a", "2\n")
	w.box("cat dist/a dist/b").ok().prints("2\n1\n")
	w.cordon("discard", "--ignored").ok()
	agent.prints("ls dist", "a\n")
	agent.leave().ok()
	w.expectPending("", "--ignored")
}

func TestAPauseIsInvisibleToJobControl(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.needsOnPath("python3")
		w.write("parent.py", `import os, signal, sys
def child():
    pid = os.fork()
    while pid == 0:
        signal.pause()
    return pid
running, stopped = child(), child()
os.kill(stopped, signal.SIGSTOP)
os.waitpid(stopped, os.WUNTRACED)
open("made", "w").close()
print("ready", flush=True)
sys.stdin.readline()
print(os.waitpid(-1, os.WUNTRACED | os.WCONTINUED | os.WNOHANG))
`)
		run := w.start("exec python3 parent.py")
		w.cordon("apply").ok().shows("made")
		run.finish().ok().prints("(0, 0)\n")
	})
}
