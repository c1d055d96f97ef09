//go:build linux

package e2e

import (
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"cordon/internal/testenv"
)

func TestJoinedBoxEndsWithItsLastRun(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		mark := w.path("mark")
		w.write(mark, "")
		first := w.start(detach(mark)+"echo one > /tmp/f; echo ready; read x; exit 3", "--env", "MINE=first")
		w.awaitMarked(mark, true)
		w.box("cat /tmp/f; echo $MINE").ok().prints("one\n\n")
		second := w.start("echo ready; read x; cat /tmp/f | tee file")
		if live := w.liveState(); live.Warm || live.Keeper != first.cmd.Process.Pid || len(live.Runs) != 2 {
			t.Errorf("status has %+v", live)
		}

		_, err := first.stdin.Write([]byte("\n"))
		must(t, err)
		eventually(t, "the first run's end", func() bool { return len(w.liveState().Runs) == 1 })
		w.cordon("verify").ok()
		if marked(mark) == 0 {
			t.Error("the box's processes ended before its last run")
		}
		if second.finish().ok().prints("one\n"); marked(mark) != 0 {
			t.Error("a process outlived the last run")
		}
		first.wait().exits(3).says("cordon stays", "1 other run", "added     file")
		if got := w.lifeRecords(); got != "start start exit start exit exit" {
			t.Errorf("the log has %s", got)
		}
		w.cordon("verify").ok()
		w.hasNoKeeperFiles()
	})
}

func TestJoinedBoxCannotBeMadeWarmButCanBeTakenDown(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	const script = `trap 'echo polite; exit' TERM; echo ready; while sleep 0.1; do :; done; exec sleep 1000`
	first, second := w.start(script), w.start(script)
	w.cordon("up").exits(1).says("kept by a run", "cordon down")
	w.cordon("down").ok()
	if got := w.lifeRecords(); got != "start start exit exit" {
		t.Errorf("the log has %s", got)
	}
	first.wait().exits(125).prints("polite\n").says("taken down")
	second.wait().exits(125).prints("polite\n").says("taken down")
	w.cordon("verify").ok()
}

func TestJoinRacesGiveOneKeeper(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	t.Cleanup(func() { w.cordon("down").ok() })
	atOnce := func(n int, args func(i int) []string) []result {
		results := make([]result, n)
		var wg sync.WaitGroup
		for i := range n {
			cmd := w.command("cordon", args(i)...)
			wg.Go(func() { results[i] = w.run(cmd) })
		}
		wg.Wait()
		return results
	}
	add := runArgs("echo x >> count", nil)

	// Boxes come up and go down under these.
	for _, r := range atOnce(10, func(int) []string { return add }) {
		r.ok()
	}
	for _, r := range atOnce(20, func(i int) []string { return [][]string{{"up"}, add}[i%2] }) {
		if !strings.Contains(r.stderr, "kept by a run") { // which is true of a slow one
			r.ok()
		}
	}
	w.warm()
	w.box("wc -l < count").ok().prints("20\n")
	for _, r := range atOnce(4, func(int) []string { return []string{"down"} }) {
		r.ok()
	}
	got := w.lifeRecords()
	if strings.Count(got, "up") != 1 || strings.Count(got, "down") != 1 || strings.Count(got, "start") != 21 || strings.Count(got, "exit") != 21 {
		t.Errorf("the log has %s", got)
	}
	w.cordon("verify").ok()
}

func TestJoinerOfAKilledKeeper(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		mark := w.path("mark")
		w.write(mark, "")
		for _, next := range [][]string{{"run", "true"}, {"down"}} {
			keeper := w.warm()
			run := w.start(detach(mark) + "echo kept >> work; echo ready; read x")
			w.awaitMarked(mark, true)
			must(t, syscall.Kill(keeper, syscall.SIGKILL))
			run.wait().exits(125).says("keeper of box default", "ended unexpectedly")
			w.awaitMarked(mark, false)
			eventually(t, "an idle box", func() bool { return strings.Contains(w.cordon("ls").stdout, "idle") })
			w.cordon(next...).ok()
			w.hasNoKeeperFiles()
			w.cordon("verify").ok()
		}
		if mounts, _ := os.ReadFile("/proc/self/mountinfo"); strings.Contains(string(mounts), w.root) {
			t.Error("a mount was left")
		}
		w.cordon("apply").ok()
		if got := w.read("work"); got != "kept\nkept\n" {
			t.Errorf("recovered %q", got)
		}
	})
}

func TestJoinIsOnlyForTheKeepersOwnNamespaces(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	unshare := testenv.Program(t, "unshare")
	w.warm()
	for _, line := range []string{"run echo ran", "down"} {
		if r := w.host(unshare + " --map-current-user cordon " + line).prints("").says("outside any box or container"); r.code == 0 {
			r.fail("want a refusal")
		}
	}
	w.host("cordon run echo ran").ok().prints("ran\n")
}

func TestJoinedTerminalsEachHaveJobControl(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write("echo", "#!/bin/sh\ntrap 'stty size' WINCH\necho started on $(tty)\nwhile :; do read line && echo \"got $line\"; done\n")
		w.warm()
		one, two := w.sitDown(), w.sitDown()
		one.types("cordon run ./echo\n").sees("started on /dev/pts/0")
		two.types("cordon run ./echo\n").sees("started on /dev/pts/1")
		w.box("echo stray > /dev/tty").exits(2)
		for _, pair := range [][2]*user{{one, two}, {two, one}} {
			u, other := pair[0], pair[1]
			u.types("\x1a").sees("Stopped", "host> ")
			other.types("meanwhile\n").sees("got meanwhile")
			u.types("echo $((6*7))\n").sees("42", "host> ").types("fg\n").sees("./echo").types("again\n").sees("got again")
		}
		must(t, pty.Setsize(two.master, &pty.Winsize{Rows: 50, Cols: 132}))
		eventually(t, "the new size", func() bool { return w.box("stty size < /dev/pts/1").stdout == "50 132\n" })
		two.types("\x03").sees("host> ").types("echo status $?\n").sees("status 130")
		one.types("still\n").sees("got still").types("\x03").sees("host> ")

		// What a run on a terminal leaves behind is not hung up on.
		two.types(`cordon run sh -c 'mkfifo /tmp/go /tmp/done; (read x </tmp/go; echo late; echo $? >/tmp/done) &'; echo back $?` + "\n").sees("back 0")
		w.box("echo >/tmp/go; cat /tmp/done").ok().prints("0\n")
		two.types("cordon run /etc/passwd; echo back $?\n").sees("back 126")
	})
}

func TestJoinOfASuspendedKeeper(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write("echo", "#!/bin/sh\necho started\nwhile read line; do echo \"got $line\"; done\n")
	first, second := w.sitDown(), w.sitDown()
	first.types("cordon run ./echo\n").sees("started")
	second.types("cordon run ./echo\n").sees("started")
	third := w.sitDown().types("cordon run ./echo\n").sees("started").types("\x1a").sees("Stopped", "host> ")
	first.types("\x1a").sees("Stopped", "host> ")
	w.box("true").exits(125).says("suspended", "fg")
	first.types("fg\n").sees("./echo").types("one\n").sees("got one")
	second.types("two\n").sees("got two")
	if states := w.box("grep -hs '(echo)' /proc/[0-9]*/stat | cut -d' ' -f3").ok().stdout; strings.Count(states, "T") != 1 {
		t.Errorf("one run was suspended by its own user, and the states are %q", states)
	}
	third.types("fg\n").sees("./echo").types("\x04").sees("host> ")

	// The first gives its terminal back while it stays for the second.
	first.types("\x04").sees("cordon stays")
	if first.settings().Lflag&syscall.ICANON == 0 {
		t.Error("the terminal is still raw")
	}
	second.types("three\n").sees("got three").types("\x04").sees("host> ")
	first.sees("host> ")

	first.types("cordon run ./echo\n").sees("started").types("\x1a").sees("Stopped", "host> ")
	w.cordon("down").ok()
	w.cordon("verify").ok()
}
