package redteam

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"cordon/internal/backend/seatbelt"
	"cordon/internal/policy"
)

func TestTheProbesOfAMacOpenItsGate(t *testing.T) {
	var results []Result
	for _, p := range everyProbe() {
		results = append(results, Result{Name: p.Name, Verdict: Held})
	}
	if runtime.GOOS != "darwin" {
		results = append(results, Result{Name: "posix-ipc", Verdict: Held}, Result{Name: "mach-services", Verdict: Held})
	}
	target := Target{Backend: policy.Seatbelt, gaps: seatbelt.Backend{}.Gaps()}
	for _, p := range everyProbe() {
		if why := target.disclaims(p); why != "" && slices.Contains(seatbelt.Claims(), p.Name) {
			t.Errorf("%s is claimed, yet %s", p.Name, why)
		}
	}
	state := t.TempDir()
	for _, open := range []bool{true, false} {
		err := settleGate(state, target, results)
		if _, missing := os.Stat(filepath.Join(state, "proofs/seatbelt-gate.json")); err != nil || (missing == nil) != open {
			t.Errorf("the gate should be open: %v; %v, %v", open, err, missing)
		}
		results[0].Verdict = Unchecked
	}
}

func TestProgressCountsEachProbe(t *testing.T) {
	var said strings.Builder
	try := counting(&said, 2, func(p Probe) (outcome, error) { return outcome{reached: p.Name}, nil })
	_, _ = try(Probe{Name: "a"})
	if o, _ := try(Probe{Name: "b"}); o.reached != "b" || said.String() != "cordon: tried a (1 of 2)\ncordon: tried b (2 of 2)\n" {
		t.Errorf("%+v, %q", o, &said)
	}
}
