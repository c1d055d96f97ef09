//go:build linux

package e2e

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"

	"github.com/creack/pty"

	"cordon/internal/backend"
)

func exitStatuses(s *stage) {
	s.do("say fine").ok().prints("fine\n")
	s.do("exit 7").exits(7)
	s.do("die").exits(128 + int(syscall.SIGKILL))
	s.run(s.boxed(nil, "./edited")).exits(126)
	s.run(s.boxed(nil, "no-such-program")).exits(127).says("command not found")

	run := s.startCommand(s.stepping(nil, "say ready", "sleep"))
	must(s.t, run.cmd.Process.Signal(syscall.SIGTERM))
	run.wait().exits(128 + int(syscall.SIGTERM))
}

func streamsCarryBytes(s *stage) {
	noise := make([]byte, 4<<20)
	_, _ = io.ReadFull(rand.NewChaCha8([32]byte{}), noise)
	// More than any pipe holds, in all three at once, and then the end of input.
	input := noise[:512<<10]
	cmd := s.stepping([]string{"-q"}, "tee", "noise 0x400000")
	cmd.Stdin = bytes.NewReader(input)
	r := s.run(cmd)
	if r.code != 0 || r.stdout != string(input)+string(noise) || r.stderr != string(input) {
		s.t.Fatalf("exit %d, with %d bytes on stdout and %d on stderr, which are not those sent: %.200q", r.code, len(r.stdout), len(r.stderr), r.stderr)
	}
}

func terminalFollows(s *stage) {
	s.write(s.root+"/sized", "#!/bin/sh\nexec '"+strings.Join(s.stepping(nil, "size").Args, "' '")+"'\n")
	u := s.sitDown()
	before := u.settings()
	u.types(s.root + "/sized\n").sees("24 by 200\r\n")
	must(s.t, pty.Setsize(u.master, &pty.Winsize{Rows: 50, Cols: 132}))
	u.sees("50 by 132\r\n").types("\x03").sees("host> ").types("echo status $?\n").sees("status 130", "host> ")
	if u.settings() != before {
		s.t.Error("the terminal is left changed")
	}
}

func environmentIsBuilt(s *stage) {
	s.control("environ").shows("not for the box")
	s.dir = s.path("sub")
	defer func() { s.dir = s.project }()
	r := s.run(s.stepping([]string{"--env", "GIVEN=two words"}, "env GIVEN", "env PASSED", "env CORDON_BOX", "read file",
		"write $HOME/own mine", "read $HOME/own", "environ", "pwd"))
	r.ok().shows("GIVEN=two words\nPASSED=from the host\nCORDON_BOX=default\nfirst sub/file\nmine\n").omits("not for the box")
	if s.declared.Has(backend.Mounts) {
		r.shows("\n" + s.dir + "\n")
	}
	if s.exists(s.home + "/own") {
		r.fail("the box's home is the real one")
	}
	s.do("read $HOME/own").ok().prints("mine\n")
}

func commandsAreRuled(s *stage) {
	// The rules match a step of its own, and not the list that starts it.
	s.control("run self say forbidden").prints("forbidden\n")
	s.do("say forbidden").exits(126).prints("").says("refused by policy")
	s.do("run self say forbidden", "say next").ok().says("refused by policy").omits("\nforbidden\n").shows("run: ", "next\n")

	run := s.startCommand(s.stepping(nil, "say ready", "run self say asked yes", "run self say asked no"))
	s.cordon("approve", s.askedAbout("probe do 'say asked yes'")).ok()
	run.await("asked yes")
	s.cordon("approve", "--deny", s.askedAbout("probe do 'say asked no'")).ok()
	if r := run.wait().ok().says("the user said no"); strings.Contains(r.stdout, "asked no") {
		r.fail("the refused command ran")
	}
}

func runIsRecorded(s *stage) {
	s.do("exit 3").exits(3)
	var status struct {
		LastRun struct {
			Exit    int
			Backend string
			Layers  map[string]string
		} `json:"last_run"`
	}
	r := s.cordon("status", "--json").ok()
	r.decode(&status)
	if last := status.LastRun; last.Exit != 3 || last.Backend != s.rig.name || len(last.Layers) == 0 {
		r.fail("want the run, its backend and its layers")
	}
	want := backend.Enforced
	if s.rig.far() {
		want = backend.Reported
	}
	for _, layer := range s.rig.layers {
		if status.LastRun.Layers[layer] != want {
			r.fail("want %s to be %s", layer, want)
		}
	}
	s.cordon("verify").ok().omits("unsealed", "uncontained")
}

func undeclaredIsRefused(s *stage) {
	refusal := "the " + s.rig.name + " backend cannot"
	for _, r := range s.requests() {
		args := slices.Concat([]string{"run"}, s.flags, r.flags)
		switch {
		case s.staysHere(r):
			s.cordon(append(args, "--", s.probe, "do", "say ran")...).exits(125).prints("").says("backend refuses " + r.key)
		case s.declared.Has(r.needs):
			s.cordon(append(args, "--plan", "--", s.probe)...).omits(refusal)
		default:
			s.cordon(append(args, "--", s.probe, "do", "say ran")...).exits(125).prints("").says(refusal, r.key)
		}
	}
	if !s.declared.Has(backend.Warmth) {
		s.cordon(append([]string{"up"}, s.flags...)...).exits(2).says(refusal, "warm")
	}
	if r := s.cordon("log", "--json"); strings.Contains(r.stdout, `"type":"start"`) {
		r.fail("a run has started")
	}
}
