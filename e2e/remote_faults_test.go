//go:build linux

package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// connections lists the far ends of the worker's established connections.
func (f *farWorker) connections() (ends []string) {
	table, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", f.cmd.Process.Pid))
	must(f.t, err)
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); fields[3] == "01" {
			ends = append(ends, fields[2])
		}
	}
	return ends
}

func TestAShortPartitionGoesUnnoticed(t *testing.T) {
	w := inWorld(t)
	f := w.distantWorker()
	w.operatorSays("[remote]\nlease = '24s'\n")
	run := w.start("echo ready; i=0; while [ $i -lt 300 ]; do echo $i; i=$((i+1)); sleep 0.01; done; read x; echo $x >file", "--backend", "remote", "-q")
	if len(f.connections()) != 1 {
		t.Fatalf("the worker has the connections %q", f.connections())
	}
	f.cable("down")
	_, err := io.WriteString(run.stdin, "typed meanwhile\n")
	must(t, err)
	eventually(t, "the end of the first connection", func() bool { return len(f.connections()) == 0 })
	f.cable("up")
	var want strings.Builder
	for i := range 300 {
		fmt.Fprintln(&want, i)
	}
	if r := run.wait().ok().prints(want.String()); r.stderr != "" {
		r.fail("want nothing on stderr")
	}
	w.cordon("diff").ok().shows("+typed meanwhile")
}

// busyBox starts a run that has finished some work, and waits.
func (w *world) busyBox() *live {
	w.write("edited", "first\n")
	return w.start("echo second >edited; echo new >made; echo ready; read x", "--backend", "remote")
}

// wantWorkBack wants all of that work, and a log that still verifies.
func (w *world) wantWorkBack() {
	w.t.Helper()
	if w.read("edited") != "first\n" || w.exists("made") {
		w.t.Fatal("the project has changed before an apply")
	}
	w.cordon("apply").ok()
	if w.read("edited")+w.read("made") != "second\nnew\n" {
		w.t.Fatal("work is lost")
	}
	w.cordon("verify").ok()
	w.far("cat made").ok().prints("new\n")
}

func TestALongPartitionStopsTheBoxAndKeepsItsWork(t *testing.T) {
	w := inWorld(t)
	f := w.distantWorker("--lease", "6s")
	run := w.busyBox()
	if len(f.guests()) != 1 {
		t.Fatalf("the worker has %q", f.guests())
	}
	f.cable("down")
	f.awaitIdle()
	run.wait().exits(125).says("nothing was heard for 6s", "cordon fetch")
	w.cordon("status", "--json").ok().shows(`"unfetched": "remote far"`)
	f.cable("up")
	eventually(t, "a fetch", func() bool { return w.cordon("fetch").code == 0 })
	w.wantWorkBack()
}

func TestARestartedWorkerLosesNoWork(t *testing.T) {
	for sig, why := range map[syscall.Signal]string{syscall.SIGKILL: "has restarted", syscall.SIGTERM: "the box has stopped"} {
		t.Run(sig.String(), func(t *testing.T) {
			w := inWorld(t)
			f := w.worker()
			run := w.busyBox()
			guest := strings.TrimPrefix(f.guests()[0], "the worker's guest ")
			f.end(sig)
			eventually(t, "the guest's end", func() bool { _, err := os.Readlink(guest + "/exe"); return err != nil })
			f.begin()
			run.wait().exits(125).says(why)
			w.wantWorkBack()
		})
	}
}

func TestAKilledSupervisorLosesNoWork(t *testing.T) {
	w := inWorld(t)
	f := w.worker()
	run := w.busyBox()
	must(t, run.cmd.Process.Kill())
	run.wait()
	w.wantWorkBack() // without waiting for the lease
	f.awaitIdle()
}

func TestACutInMidTransferLeavesNoHalf(t *testing.T) {
	w := inWorld(t)
	f := w.newWorker("127.0.0.1:0", nil, []string{"--lease", "6s"})
	tap, source := f.tap(w), rand.NewChaCha8([32]byte{})
	for i := range 40 {
		noise := make([]byte, 100_000)
		_, _ = source.Read(noise)
		w.write(fmt.Sprint("in/", i), string(noise))
	}
	before, sums := w.snapshot("."), w.host("cat in/* | sha256sum").stdout

	tap.up.Store(1 << 20)
	w.far("echo ran").exits(125).prints("").says("cannot send the project")
	tap.mend()

	// A cut that is mended in time, and then one that is not.
	tap.up.Store(1 << 20)
	go func() {
		eventually(t, "the cut", tap.isCut)
		tap.mend()
	}()
	connections := tap.connections.Load()
	run := w.start(`echo ready; cat in/* | sha256sum; mkdir out; for f in in/*; do (echo more; cat $f) >out/${f#in/}; done; rm -r in; echo done; read x`, "--backend", "remote")
	run.await(strings.TrimSpace(sums))
	run.await("done")
	if tap.connections.Load() < connections+2 {
		t.Fatal("the link was not cut")
	}
	tap.down.Store(1 << 20)
	run.finish().exits(125).says("has not been fetched")
	w.cordon("apply").exits(1).says("has not been fetched")
	if w.snapshot(".") != before {
		t.Fatal("half a change was applied")
	}
	tap.mend()
	w.cordon("apply").ok()
	w.host("test ! -e in; for f in out/*; do tail -c +6 $f; done | sha256sum").ok().prints(sums)
}

func TestAWorkerDropsOldBoxesButUnfetchedWorkLast(t *testing.T) {
	w := inWorld(t)
	f := w.worker("--keep", "1h")
	w.far("true", "-b", "fetched").ok()
	run := w.busyBox()
	f.end(syscall.SIGTERM)
	must(t, run.cmd.Process.Kill())
	run.wait()
	f.host("touch -d '2 hours ago' " + f.state + "/worker/stores/*/boxes/*").ok()
	f.begin()
	eventually(t, "the sweep", func() bool {
		boxes, _ := filepath.Glob(f.state + "/worker/stores/*/boxes/*")
		return len(boxes) == 1
	})
	w.wantWorkBack()
}

func TestATerminalShowsWhichTransferARemoteRunWaitsFor(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	tap := w.newWorker("127.0.0.1:0", nil, nil).tap(w)
	w.write("large", strings.Repeat("x", 1<<20))
	tap.up.Store(1 << 19)
	tap.down.Store(1 << 19)
	u := w.sitDown().types("cordon run --backend remote -- sh -c 'echo y >>large'\n").sees("cordon: sending the project (")
	tap.up.Store(1 << 60)
	eventually(t, "the cut of the fetch", func() bool { return tap.down.Load() < 0 })
	u.sees("cordon: fetching the changes (")
	tap.mend()
	u.sees("1 change", "host> ")
}
