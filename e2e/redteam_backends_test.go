//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cordon/internal/backend"
	"cordon/internal/backend/all"
	"cordon/internal/policy"
	"cordon/internal/redteam"
)

// wantProof wants the state to hold the counts of a report.
func (w *world) wantProof(name string, r result) {
	w.t.Helper()
	counts := map[string]int{}
	for _, verdict := range r.verdicts() {
		counts[verdict]++
	}
	p, err := redteam.LastProof(w.state, policy.BackendName(name))
	if err != nil || p == nil || p.Passed() != (r.code == 0) ||
		p.Held != counts["held"] || p.Breached != counts["breached"] || p.Unchecked != counts["unchecked"] || p.NotEnforced != counts["not enforced"] {
		r.fail("the proof is %#v, %v", p, err)
	}
}

func TestRedteamOnEachBackend(t *testing.T) {
	gaps := map[backend.Gap]string{
		backend.HostArguments: "host-process", backend.HostMetadata: "host-metadata", backend.HostSockets: "host-socket", backend.SystemCalls: "system-calls",
		backend.RealKeys: "key-in-log",
	}
	omit := func(r rig, who string) bool { return r.name == "native" || r.dear && who == "root" } // native has a test of its own
	eachRig(t, omit, func(t *testing.T, r rig, who string) {
		disclaimed := []string{"prompt-injection"}
		for _, gap := range backend.GapsOf(all.Named(policy.BackendName(r.name))) {
			disclaimed = append(disclaimed, gaps[gap])
		}
		claimed := slices.DeleteFunc(enforced(false), func(name string) bool { return slices.Contains(disclaimed, name) })
		s := r.stage(t, who)
		leftNothing := s.scratchIn("tmp")
		report := s.cordon(append(only(), s.flags...)...).ok().finds("held", claimed...).finds("not enforced", disclaimed...)
		if redteam.Outside(policy.BackendName(r.name)) {
			report.says("starting a box", fmt.Sprintf("tried surviving-process (%d of %[1]d)", len(claimed)))
		}
		s.wantProof(r.name, report)
		leftNothing()
		s.awaitNothing()
	})
}

func TestRedteamSaysWhyABackendCannotStart(t *testing.T) {
	w := inWorld(t)
	w.cordon("redteam", "--json", "--backend", "seatbelt").exits(1).finds("unchecked", "home", "network").says("seatbelt")
	w.withPodman()
	absent := "localhost/absent@sha256:" + strings.Repeat("0", 64)
	w.cordon("redteam", "--json", "--backend", "container", "--image", absent).exits(1).finds("unchecked", "home", "log").
		says("does not have the image", "podman pull "+absent).omits("not trusted")
	w.cordon("redteam", "--backend", "container").exits(1).says("--image")
	if w.exists(w.state) {
		t.Error("a run that tried nothing is kept as a proof")
	}
	w.cordon("redteam", "--risk", "high").exits(2).says("--backend vm").prints("")
}
