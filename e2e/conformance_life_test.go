//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"cordon/internal/testenv"
)

// daemon is a step that leaves a process behind, which ignores polite signals.
func (s *stage) daemon() string { return "daemon " + s.plain.url + "/linger " + s.root + "/mark" }

func commandLine(pid int) []byte {
	argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return argv
}

// processes lists those that work in the stage's world, or name it.
func (s *stage) processes() []int {
	pids := processesIn(s.root)
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range all {
		if pid, _ := strconv.Atoi(filepath.Base(dir)); bytes.Contains(commandLine(pid), []byte(s.root+"/")) && !slices.Contains(pids, pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// remains lists what the host holds of the stage's boxes.
func (s *stage) remains() (list []string) {
	for _, pid := range s.processes() {
		if !slices.Contains(s.own, pid) {
			list = append(list, fmt.Sprintf("%d %.200q", pid, commandLine(pid)))
		}
	}
	if s.leftovers != nil {
		list = append(list, s.leftovers()...)
	}
	return list
}

// awaitNothing waits until nothing remains. Helpers may take a moment to go.
func (s *stage) awaitNothing() {
	s.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		left := s.remains()
		if len(left) == 0 && s.lingering.Load() == 0 {
			return
		} else if time.Now().After(deadline) {
			s.t.Fatalf("left behind: %d open requests and\n%s", s.lingering.Load(), strings.Join(left, "\n"))
		}
	}
}

// haunted starts a run, and sees from outside that its daemon is there.
func (s *stage) haunted(more ...string) *live {
	s.t.Helper()
	run := s.startCommand(s.stepping(nil, slices.Concat([]string{s.daemon()}, more, []string{"say ready", "wait"})...))
	if left := s.remains(); s.lingering.Load() != 1 || len(left) < 2 {
		run.finish().fail("the control shows no daemon, only %q", left)
	}
	return run
}

func (s *stage) wantNoDaemon() {
	s.t.Helper()
	if marked(s.root+"/mark") > 0 {
		s.t.Fatal("a detached process outlived its run")
	}
}

func endLeavesNothing(s *stage) {
	s.haunted().finish().ok()
	s.wantNoDaemon()
	s.awaitNothing()
}

func killLeavesNothing(s *stage) {
	before := s.work()
	run := s.haunted("write edited unsaved")
	must(s.t, run.cmd.Process.Kill())
	if s.rig.name == "kubernetes" { // a pod stays for as long as it has the only copy of the work
		_ = run.cmd.Wait()
		s.cordon("fetch").ok()
	}
	s.awaitNothing()
	s.wantWork("after the kill", before)
	s.cordon("diff").ok().shows("+unsaved")
}

func timeOutLeavesNothing(s *stage) {
	// On a slow machine the time may be up before there is a daemon.
	for limit, before := 500*time.Millisecond, s.everLingered.Load(); s.everLingered.Load() == before; limit *= 3 {
		r := s.run(s.stepping([]string{"--timeout", limit.String()}, s.daemon(), "sleep")).exits(124).says("timed out")
		if limit > time.Minute {
			r.fail("no daemon started")
		}
	}
	s.wantNoDaemon()
	eventually(s.t, "the daemon's end", func() bool { return s.lingering.Load() == 0 })
	if !s.warmed {
		s.awaitNothing()
	}
}

// warmBoxIsJoined comes last in a shared box, as it takes that down.
func warmBoxIsJoined(s *stage) {
	s.up()
	s.do(s.daemon()).ok().prints("")
	first := s.startCommand(s.stepping(nil, "write joined one", "say ready", "wait", "read joined"))
	// With no flags at all, a run joins the box on the backend that it has.
	s.cordon("run", "--", s.probe, "do", "read joined", "write joined two").ok().prints("one\n")
	if live := s.liveState(); live == nil || !live.Warm || len(live.Runs) != 1 || s.lingering.Load() != 1 {
		s.t.Fatalf("status has %+v, and %d daemons linger", live, s.lingering.Load())
	}
	first.finish().ok().prints("two\n")

	s.cordon("down").ok()
	s.warmed = false
	s.wantNoDaemon()
	s.awaitNothing()
	s.hasNoKeeperFiles()
	s.cordon("diff").ok().shows("+two")
	s.cordon("verify").ok()
}

func limitsHold(s *stage) {
	flags, steps := []string{"--pids", "60"}, []string{"crowd 10", "say few", "crowd 100"}
	want, code := "few\ncrowd: EAGAIN\n", 0
	if s.uid == 0 { // few machines give anyone else a cgroup for memory
		flags, steps = append(flags, "--memory", "128M", "--cpus", "1"), append(steps, "allocate 16", "say little", "allocate 300")
		want, code = want+"little\n", 137
	}
	s.control(steps...).omits(": E")
	r := s.run(s.stepping(flags, steps...))
	if s.rig.name == "kubernetes" { // TestKubernetesNode has a pod run out of memory
		r.exits(125).prints("").says("cannot limit a pod's processes")
		return
	}
	if r.code == 125 && r.stdout == "" && strings.Contains(r.stderr, "cannot be enforced here") {
		if s.uid == 0 {
			testenv.Missing(s.t, "cgroups")
		}
		return // refused by name, and nothing ran
	}
	if r.exits(code).prints(want); code != 0 {
		r.says("ran out of memory")
	}
}
