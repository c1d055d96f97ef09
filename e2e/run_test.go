//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestExitStatuses(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("data", "not a program\n")
		w.write("orphan", "#!/no/such/interpreter\n")
		w.host("echo 'echo plain $1' > bare; chmod +x bare; mkdir dir").ok()

		w.box("true").ok().prints("")
		w.box("exit 42").exits(42)
		w.box("kill -SEGV $$").exits(128 + int(syscall.SIGSEGV))
		w.cordon("run", "no-such-command").exits(127).says("no-such-command: command not found", "check the name")
		w.cordon("run", "echo hi").exits(127).says("sh -c 'echo hi'")
		w.cordon("run", "./orphan").exits(127).says("interpreter")
		w.cordon("run", "./data").exits(126).says("permission denied")
		w.cordon("run", "./dir").exits(126).says("is a directory")
		w.cordon("run", "./bare", "script").ok().prints("plain script\n")
		w.cordon("verify").ok()
	})
}

func TestACommandOutOfViewNamesTheFlagThatShowsIt(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		tool := w.root + "/elsewhere/tool"
		w.write(tool, "#!/bin/sh\necho ran\n")
		w.cordon("run", tool).exits(127).says("policy", "--read "+tool)
		w.cordon("run", "--read", tool, tool).ok().prints("ran\n")
	})
}

func TestArgumentsPassByteForByte(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.cordon("run", "printf", "[%s]", "--rm", "", "a b", "\xff\n", "-q").ok().prints("[--rm][][a b][\xff\n][-q]")
	})
}

func TestStreamsStayCleanAndApart(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		big := strings.Repeat("\x00\r\n\xff0123", 400_000)
		cat := w.command("cordon", "run", "-q", "cat")
		cat.Stdin = strings.NewReader(big)
		if r := w.run(cat).ok(); r.stdout != big || r.stderr != "" {
			t.Fatalf("%d bytes went in, and %d came out with %q", len(big), len(r.stdout), r.stderr)
		}
		w.box("echo out > /dev/stdout; echo err > /dev/stderr; test -t 0 || test -t 1 || echo pipes").ok().prints("out\npipes\n").says("err\n")
		w.host(`cordon run sh -c 'for i in 1 2 3; do echo o$i; echo e$i >&2; done' > ../both 2>&1; cat ../both`).ok().prints("o1\ne1\no2\ne2\no3\ne3\n")
		w.host(`{ cordon run yes || echo $? >&2; } | head -1`).ok().prints("y\n").says("141")
		w.host(`cordon run echo lost > /dev/full`).exits(125).says("cannot write the command's output")
	})
}

func TestInputThatACommandDoesNotReadIsLeftForTheNext(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("../list", "1\n2\n3\n4\n")
		const loop = `while read a; do cordon run true; cordon run sh -c "read b; echo $a\$b"; done`
		w.host(loop + " < ../list").ok().prints("12\n34\n")
		w.host("cat ../list | " + loop).ok().prints("12\n34\n")
	})
}

func TestSignalsAreForwarded(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		for name, sig := range map[string]syscall.Signal{"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "HUP": syscall.SIGHUP, "USR1": syscall.SIGUSR1} {
			// Not `read`, in which dash sleeps through a signal that has come just before.
			run := w.start(fmt.Sprintf("sleep 600 & trap 'echo caught; exit 7' %s; echo ready; wait", name))
			must(t, run.cmd.Process.Signal(sig))
			run.wait().exits(7).prints("caught\n")
		}
		run := w.start("echo ready; read x")
		must(t, run.cmd.Process.Signal(syscall.SIGTERM))
		run.wait().exits(143)
		w.cordon("verify").ok()
	})
}

// marked counts the host's processes that have the mark as an argument.
func marked(mark string) (n int) {
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		if cmdline, _ := os.ReadFile("/proc/" + e.Name() + "/cmdline"); strings.HasSuffix(string(cmdline), "\x00"+mark+"\x00") {
			n++
		}
	}
	return n
}

// detach starts a process that leaves its session and ignores polite signals.
// It ends by itself once the file called mark is gone.
func detach(mark string) string {
	return `setsid sh -c 'trap "" TERM HUP; while test -e "$0"; do sleep 0.1; done' ` + mark + ` </dev/null >/dev/null 2>&1 & `
}

func TestNothingOutlivesARun(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		mark := w.path("mark")
		w.write(mark, "")
		await := func(n int) {
			t.Helper()
			eventually(t, fmt.Sprint(n, " detached"), func() bool { return min(marked(mark), 1) == n })
		}

		run := w.start(detach(mark) + "echo ready; read x")
		await(1)
		run.finish().ok()
		if marked(mark) != 0 {
			t.Fatal("a detached process outlived its run")
		}

		before := w.snapshot(".")
		run = w.start(detach(mark) + "echo kept > work; echo ready; read x")
		await(1)
		must(t, run.cmd.Process.Kill())
		await(0)
		if w.snapshot(".") != before {
			t.Fatal("a killed run left something in the project")
		}
		w.box("cat work").ok().prints("kept\n")
		w.cordon("verify").ok()

		w.host(detach(mark)).ok() // the control
		await(1)
	})
}

func TestABusyBoxIsKeptApartFromOthers(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		first := w.start("echo one > file; echo ready; read x; cat file")
		w.box("cat file").ok().prints("one\n")
		w.cordon("rm", "--force", "default").exits(1).says("busy")
		w.cordon("ls").ok().shows("busy")
		w.box("test ! -e file; echo two > file; echo $CORDON_BOX", "--box", "other").ok().prints("other\n")
		w.box("test ! -e file", "--rm").ok()
		first.finish().ok().prints("one\n")
		w.cordon("verify").ok()
	})
}

func TestManyBoxesStartSideBySide(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.host(`for i in 1 2 3 4 5 6; do cordon run -q -b b$i touch $i & cordon run -q --rm touch $i & done 2>&1; wait`).ok().prints("")
		for i := range 6 {
			w.box("ls", "-b", fmt.Sprint("b", i+1)).ok().prints(fmt.Sprintln(i + 1))
		}
		w.cordon("verify").ok()
	})
}

func TestAThrowawayRunKeepsOnlyItsLog(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.box("echo pending > kept").ok()
		w.box("test ! -e kept; echo x > dropped; echo x > ~/note; mkdir -m 0 ~/closed", "--rm").ok().says("dropped with the throwaway box: 1 change")
		w.box("ls; ls ~/note || true").ok().prints("kept\n")
		w.cordon("log").ok().shows("echo x > dropped")
		w.cordon("verify").ok()
		if left := w.host("ls " + w.state + "/boxes/*/default/throwaway").ok().stdout; left != "" {
			t.Fatalf("left behind: %s", left)
		}
	})
}

func TestWorkspaces(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write("file", "host\n")
		w.gitInit()
		before := w.snapshot(".")
		w.box("echo box > file; echo new > new").ok().says("2 changes", "modified  file", "added     new", "cordon diff", "cordon apply")
		if r := w.box("cat file", "-q").ok().prints("box\n"); r.stderr != "" {
			r.fail("-q printed a summary")
		}
		w.box("cat file; touch more", "--workspace", "readonly").exits(1).prints("box\n").says("Read-only file system")
		w.box("echo direct > file", "--workspace", "direct").exits(125).says("pending work")
		if w.snapshot(".") != before {
			t.Fatal("the project changed")
		}

		direct := []string{"-b", "other", "--workspace", "direct"}
		w.box("echo direct > file; git commit -qam second", direct...).ok()
		w.host("cat file; git log -1 --format=%s").ok().prints("direct\nsecond\n")
		for _, plant := range []string{"touch .git/hooks/pre-commit", "git config core.fsmonitor evil", "mv .git old && mv old .git"} {
			if r := w.box(plant, direct...); r.code == 0 {
				r.fail("a direct run could change what the host's git runs")
			}
			w.host(strings.Replace(plant, "evil", "false", 1)).ok()
		}
	})
}

func TestShellRunsTheUsersShellInTheBox(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.setenv("SHELL", "/bin/sh")
		w.mkdir("sub")
		w.gitInit()
		w.host(`cd sub; echo 'echo $0 $CORDON_BOX; pwd; exit 3' | cordon shell -b mine`).exits(3).prints("/bin/sh mine\n" + w.path("sub") + "\n")
	})
}

func TestPlanRunsNothing(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write(".env", "KEY=1\n")
		flags := []string{"--plan", "--allow", "Example.TEST:8080", "--hide", ".env", "--env", "TOKEN=hunter2"}
		w.box("touch ran", flags...).ok().shows("example.test:8080", w.project, "copy-on-write", "masked", "TOKEN").omits("hunter2")
		var plan struct {
			Argv   []string
			Policy map[string][]string
		}
		w.box("touch ran", append(flags, "--json")...).ok().omits("hunter2").decode(&plan)
		if len(plan.Policy["network.allow"]) != 1 || len(plan.Argv) != 3 || w.exists(w.state) {
			t.Fatalf("plan %+v; state made: %v", plan, w.exists(w.state))
		}
	})
}

func TestAReaderThatNeverReadsCannotHoldARun(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	stuck := func(args ...string) *exec.Cmd {
		r, out, err := os.Pipe()
		must(t, err)
		t.Cleanup(func() { _ = r.Close() })
		defer out.Close()
		cmd := w.command("cordon", append(append([]string{"run"}, args...), "sh", "-c", "touch began; yes")...)
		cmd.Stdout = out
		must(t, cmd.Start())
		return cmd
	}
	timed, signalled := stuck("--timeout", "0.5", "-b", "timed"), stuck()
	eventually(t, "the command's start", func() bool { return strings.Contains(w.cordon("status").stdout, "began") })
	must(t, signalled.Process.Signal(syscall.SIGTERM))
	for want, cmd := range map[int]*exec.Cmd{124: timed, 143: signalled} {
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != want {
			t.Errorf("%q: %v", cmd.Args, cmd.ProcessState)
		}
	}
}

func TestABoxDoesNotPretendToKnowItsOwnRecord(t *testing.T) {
	t.Parallel()
	asUser(t).box("touch new; cordon status").exits(1).prints("").says("inside a box")
}
