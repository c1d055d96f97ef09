package seatbelt

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"cordon/internal/fault"
	"cordon/internal/policy"
)

func allHeld() []Probe {
	probes := []Probe{{Name: "system-calls", Verdict: "not enforced"}}
	for _, name := range Claims() {
		probes = append(probes, Probe{Name: name, Verdict: "held"})
	}
	return probes
}

// pass goes through the gate, and reports whether that ran the probes.
func pass(state, project string, probes []Probe) (proved bool, err error) {
	err = passGate(state, project, func(io.Writer) ([]Probe, error) {
		if proved = true; probes == nil {
			return nil, errors.New("interrupted")
		}
		return probes, nil
	}, io.Discard)
	return proved, err
}

func TestOnlyTheFirstRunProves(t *testing.T) {
	state := t.TempDir()
	for _, want := range []bool{true, false} {
		if proved, err := pass(state, "/p", allHeld()); err != nil || proved != want {
			t.Fatalf("proved = %v, want %v: %v", proved, want, err)
		}
	}
	if failed, err := Settle(state, append(allHeld(), Probe{"later", "breached", ""})); len(failed) != 1 || err != nil {
		t.Fatal(failed, err)
	}
	if _, err := pass(state, "/p", nil); err == nil {
		t.Error("the proof outlasts a breach")
	}
}

func TestAnythingButAHeldClaimRefusesByName(t *testing.T) {
	state := t.TempDir()
	for i, verdict := range []string{"breached", "unchecked", "not enforced", "", "missing"} {
		probes := allHeld()
		name := probes[i+1].Name
		if probes[i+1].Verdict, probes[i+1].Detail = verdict, "\x1b[31m"; verdict == "missing" {
			probes = slices.Delete(probes, i+1, i+2)
		}
		_, err := pass(state, "/p", probes)
		if err == nil || !strings.HasSuffix(err.Error(), ": "+name) || strings.Contains(fault.HintOf(err), "\x1b") {
			t.Errorf("%s is %q: %v", name, verdict, err)
		}
		if stored(state) != (proof{}) {
			t.Fatal("there is a proof")
		}
	}
}

func TestAProofIsGoodForOneSystemBinaryAndProfile(t *testing.T) {
	state := t.TempDir()
	if _, err := pass(state, "/p", allHeld()); err != nil {
		t.Fatal(err)
	}
	good := stored(state)
	for name, change := range map[string]func(*proof){
		"nothing": func(*proof) {},
		"version": func(p *proof) { p.Version++ },
		"system":  func(p *proof) { p.System += "a" },
		"binary":  func(p *proof) { p.Binary += "0" },
		"profile": func(p *proof) { p.Profile += "0" },
	} {
		p := good
		change(&p)
		data, _ := json.Marshal(p)
		if err := os.WriteFile(proofFile(state), data, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := pass(state, "/p", nil); (err == nil) != (name == "nothing") {
			t.Errorf("with another %s: %v", name, err)
		}
	}
}

func TestALentProofServesOneProject(t *testing.T) {
	state := t.TempDir()
	if Lend(state, "") == nil {
		t.Error("it is lent to all")
	}
	if err := Lend(state, "/lab/project"); err != nil {
		t.Fatal(err)
	}
	for project, want := range map[string]bool{"/lab/project": true, "/mine": false, "": false} {
		if _, err := pass(state, project, nil); (err == nil) != want {
			t.Errorf("%q: %v", project, err)
		}
	}
}

func TestTheStoredSampleOpens(t *testing.T) {
	want := proof{Version: 1, System: "24F74", Binary: "sha256:" + strings.Repeat("b", 64), Profile: "sha256:" + strings.Repeat("c", 64)}
	if got := stored("testdata/v1"); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestElsewhereItNeedsMacOS(t *testing.T) {
	if runtime.GOOS == "darwin" {
		return
	}
	_, err := Backend{}.Start(&policy.Policy{})
	for _, err := range []error{err, Backend{}.Look(&policy.Policy{}).Unavailable} {
		if err == nil || !strings.Contains(err.Error(), "needs macOS") {
			t.Errorf("got %v", err)
		}
	}
}
