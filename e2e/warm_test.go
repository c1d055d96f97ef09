//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// liveState is the "live" member of `status --json`.
type liveState struct {
	Warm   bool
	Keeper int
	IdleMS int64 `json:"idle_ms"`
	Runs   []struct{ Argv []string }
}

func (w *world) liveState() *liveState {
	w.t.Helper()
	var status struct{ Live *liveState }
	w.cordon("status", "--json").ok().decode(&status)
	return status.Live
}

// warm brings the default box up for the rest of the test, and returns its keeper.
func (w *world) warm(flags ...string) int {
	w.t.Helper()
	w.t.Cleanup(func() { w.cordon("down").ok() })
	var up struct{ Live liveState }
	w.cordon(append([]string{"up", "--json"}, flags...)...).ok().decode(&up)
	return up.Live.Keeper
}

// isRunning is false for a zombie, which only its new parent can reap.
func isRunning(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

// lifeRecords lists the records that open and close boxes and runs.
func (w *world) lifeRecords() string {
	return strings.Join(slices.DeleteFunc(w.loggedTypes(), func(kind string) bool {
		return !slices.Contains([]string{"up", "down", "start", "exit"}, kind)
	}), " ")
}

func (w *world) hasNoKeeperFiles() {
	w.t.Helper()
	for _, pattern := range []string{"/boxes/*/*/keeper.sock", "/warm/*"} {
		if left, _ := filepath.Glob(w.state + pattern); len(left) > 0 {
			w.t.Errorf("left behind: %q", left)
		}
	}
}

func (w *world) awaitMarked(mark string, there bool) {
	w.t.Helper()
	eventually(w.t, fmt.Sprint(mark, " running: ", there), func() bool { return marked(mark) > 0 == there })
}

func TestWarmBoxLastsFromUpToDown(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.cordon("down").ok().says("not live")
		keeper := w.warm()
		w.cordon("up").ok().says("already up")
		if signs, _ := filepath.Glob(w.state + "/warm/*-default"); len(signs) != 1 {
			t.Error("there is no sign, so each run starts a guest for nothing")
		}
		w.box("echo one > /tmp/scratch; echo two > file").ok().says("1 change", "added     file")
		w.box("cat /tmp/scratch file; exit 7").exits(7).prints("one\ntwo\n").says("1 change")
		w.box("for i in $(seq 30); do : > n$i; done").ok().says("31 changes", "...")
		w.box("test ! -e /tmp/scratch && test ! -e file", "--rm").ok()
		w.cordon("verify").ok().omits("unsealed")
		if live := w.liveState(); !live.Warm || live.Keeper != keeper || live.IdleMS != 30*60*1000 || len(live.Runs) != 0 {
			t.Errorf("status has %+v", live)
		}
		w.cordon("ls").ok().shows("warm")
		w.cordon("rm", "--force", "default").exits(1).says("busy", "cordon down")
		w.cordon("gc", "--keep", "1ms").ok()

		w.cordon("down").ok().says("is down")
		if isRunning(keeper) || w.liveState() != nil {
			t.Error("the keeper outlived down")
		}
		w.hasNoKeeperFiles()
		w.cordon("down", "--json").ok().shows(`"was_live": false`)
		if got := w.lifeRecords(); got != "up start exit start exit start exit start exit down" {
			t.Errorf("the log has %s", got)
		}
		w.cordon("verify").ok()
		w.box("test ! -e /tmp/scratch; cat file").ok().prints("two\n")
	})
}

func TestWarmServerAnswersTheNextRun(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.needsOnPath("curl", "python3")
		w.write("index.html", "served")
		w.warm()
		// It keeps the run's streams, and logs each request there.
		w.box("python3 -u -m http.server --bind 127.0.0.1 3000 & until curl -s localhost:3000 >/dev/null; do sleep 0.05; done").ok()
		w.box("curl -sS localhost:3000 localhost:3000").ok().prints("servedserved")

		// More than a pipe holds, written only once the run has returned.
		w.box("mkfifo /tmp/go /tmp/done; (read x </tmp/go; head -c 1000000 /dev/zero; echo $? >/tmp/done) &").ok()
		w.box("echo >/tmp/go; cat /tmp/done").ok().prints("0\n")

		w.cordon("down").ok()
		w.box("curl -s localhost:3000").exits(7)
	})
}

func TestWarmRunReturnsThoughItsOffspringNeverStopsWriting(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.warm()
	w.host(`cordon run -- sh -c 'yes & echo $! >/tmp/pid' >/dev/null`).ok()
	w.box("kill $(cat /tmp/pid)").ok()
}

func TestWarmRunHasItsOwnStreamsPlaceAndVariables(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("sub/file", "")
		w.gitInit()
		w.setenv("PASSED", "to-all")
		w.warm("--env", "PASSED", "--env", "BOTH=box")
		w.dir = w.path("sub")
		w.setenv("PASSED", "changed")
		w.setenv("TZ", "Asia/Tokyo")
		w.setenv("PRIVATE", "mine")
		const show = `echo "$(pwd) $PWD $TZ $PASSED $BOTH $PRIVATE."`
		w.box(show, "--env", "BOTH=run", "--env", "PRIVATE").ok().prints(w.dir + " " + w.dir + " Asia/Tokyo to-all run mine.\n")
		w.box(show).ok().prints(w.dir + " " + w.dir + " Asia/Tokyo to-all box .\n")
		w.host(`echo in | cordon run -q -- sh -c 'cat; echo err >&2'`).ok().prints("in\n").says("err")
		w.host(`cordon run -q yes | head -1`).ok().prints("y\n")
		w.cordon("run", "printf", "%s", "\xff\n").ok().prints("\xff\n")
		w.cordon("run", "no-such-program").exits(127).says("command not found")
		w.cordon("run", "/etc/passwd").exits(126)
		w.box("kill -USR1 $$").exits(128 + int(syscall.SIGUSR1))
		w.cordon("verify").ok()
	})
}

func TestWarmTimeOutAndKilledJoinerEndOneRunOnly(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		kept, timed, killed := w.path("kept"), w.path("timed"), w.path("killed")
		for _, mark := range []string{kept, timed, killed} {
			w.write(mark, "")
		}
		w.warm()
		w.box(detach(kept)).ok()
		w.awaitMarked(kept, true)
		bystander := w.start("echo ready; read x; echo alive")

		w.box(detach(timed)+"exec sleep 1000", "--timeout", "500ms").exits(124).says("timed out")
		if marked(timed) != 0 {
			t.Error("a detached process outlived its run's time-out")
		}
		run := w.start(detach(killed) + "echo ready; exec sleep 1000")
		w.awaitMarked(killed, true)
		must(t, run.cmd.Process.Kill())
		w.awaitMarked(killed, false)
		eventually(t, "its exit record", func() bool { return strings.Contains(w.cordon("log").stdout, "its cordon was killed") })

		bystander.finish().ok().prints("alive\n")
		if marked(kept) == 0 {
			t.Error("another run's process was ended")
		}
		if w.cordon("down").ok(); marked(kept) != 0 {
			t.Error("a process that ignores TERM outlived down")
		}
	})
}

func TestWarmBoxBlamesTheMemoryLimitOnlyForWhatItKilled(t *testing.T) {
	t.Parallel()
	w := asRoot(t)
	w.limited("true", "--memory", "64M").ok()
	w.warm("--memory", "64M")
	w.cordon("run", "probe", "allocate", "200").exits(137).says("ran out of memory")
	w.box("exit 1").exits(1).omits("memory")
}

func TestWarmBoxRefusesAnotherPolicy(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	s := w.keyServer()
	host := "api.test:" + s.plainPort
	flags := []string{"--allow", host, "--resolve", "api.test=127.0.0.1", "--resolve", "late.test=127.0.0.1"}
	w.warm(flags...)
	fetch := "curl -sf http://" + host
	w.box(fetch).ok().prints("served\n")
	w.box(fetch, append(flags, "--timeout", "1h", "-q", "--env", "A=b")...).ok().prints("served\n")
	w.box("echo ran", append(flags, "--allow", "more.test")...).exits(125).prints("").says("another policy", "network.allow", "more.test", "cordon down").omits("network.resolve")
	w.box("echo ran", "--workspace", "review").exits(125).prints("").says("the box has "+host, "asked for (none)")
	w.box("echo ran", append(flags, "--copy")...).exits(125).says("run.copy")
	w.cordon("up", "--hide", "x").exits(1).says("another policy", "files.hide")

	// Each run hears of its own refusals, and a grant lasts as long as the box.
	late := "late.test:" + s.plainPort
	w.box("curl -sf http://" + late).exits(22).says("refused by policy: " + late)
	w.box("true").ok().omits("refused")
	w.cordon("allow", late).ok()
	w.box("curl -sf http://" + late).ok().prints("served\n")
	w.cordon("down").ok()
	w.box("curl -sf http://"+late, flags...).exits(22)
}

func TestWarmBoxHasOneSetOfSecrets(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	const key = "made-up-value-of-the-key"
	plain := slices.Clone(w.env)
	w.setenv("KEY", key)
	w.warm("--allow", "api.test", "--secret", "KEY@api.test")
	placeholder := w.box("echo $KEY", "--env", "KEY").ok().omits(key).stdout
	w.env = plain
	if len(placeholder) < 10 {
		t.Fatalf("the placeholder is %q", placeholder)
	}
	w.box("echo $KEY # " + key).ok().prints(placeholder)
	w.cordon("secret", "revoke", "KEY", "--json").ok().printsJSON(`{"box":"default","revoked":"KEY"}`)
	w.cordon("log").ok().shows("revoke").omits(key)
}

func TestWarmBoxTakesAHarnessOnlyIfItCameUpForIt(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(w.root+"/bin/claude", "#!/bin/sh\necho \"$* $ANTHROPIC_API_KEY\"\n")
	w.onPath(w.root + "/bin")
	const key = "sk-ant-api03-made-up-for-this-test-0123456789"
	w.setenv("ANTHROPIC_API_KEY", key)
	w.warm()
	w.cordon("run", "claude").exits(125).prints("").says("api.anthropic.com", "cordon up --harness claude")
	w.cordon("up", "--harness", "claude").exits(1).says("cordon down")
	w.box("true", "--yolo").exits(125).says("--yolo")
	w.cordon("down").ok()
	w.warm("--harness", "claude")
	w.cordon("run", "--yolo", "claude").ok().shows("--dangerously-skip-permissions", "placeholder").omits(key)
	w.cordon("run", "claude").ok().omits("--dangerously-skip-permissions", key)
}

func TestWarmBoxEndsWhenIdle(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(w.home+"/.config/cordon/config.toml", "[warm]\nidle = \"2h\"\n")
	keeper := w.warm()
	if live := w.liveState(); live.IdleMS != 2*60*60*1000 {
		t.Errorf("status has %+v", live)
	}
	run := w.start("echo ready; read x; echo alive")
	w.cordon("up", "--idle", "1ms").ok()
	w.box("true").ok()
	run.finish().ok().prints("alive\n")
	eventually(t, "the keeper's end", func() bool { return !isRunning(keeper) })
	w.cordon("log").ok().shows("idle")
	w.cordon("verify").ok()
	w.hasNoKeeperFiles()
}

func TestUpGivesItsKeepersErrors(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("up", "--rm").exits(2).says("throwaway")
	w.cordon("up", "--idle", "soon").exits(2)
	w.cordon("up", "true").exits(2)
	w.cordon("up", "--harness", "nobody").exits(2).says("nobody")
	w.box("touch file").ok()
	w.cordon("up", "--workspace", "direct").exits(1).says("pending work", "apply or discard")
	if w.liveState() != nil {
		t.Error("the box is live")
	}
	w.hasNoKeeperFiles()
}
