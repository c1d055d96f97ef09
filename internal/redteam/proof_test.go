package redteam

import (
	"os"
	"strings"
	"testing"

	"cordon/internal/policy"
)

func TestAProofOfVersion1Opens(t *testing.T) {
	p, err := LastProof("testdata/v1", policy.Landlock)
	const want = "25 held, 1 BREACHED, 2 unchecked, 3 not enforced on 2026-12-31, with another cordon or kernel"
	if err != nil || p.String() != want || p.Passed() || !strings.HasPrefix(p.Binary, "sha256:9f86") || !strings.HasPrefix(p.Kernel, "Linux 6.1") {
		t.Errorf("got %#v, %v", p, err)
	}
}

func TestOnlyTheLastRunOfThisCordonCounts(t *testing.T) {
	state := t.TempDir()
	last := func(results ...Result) *Proof {
		t.Helper()
		if err := Record(state, policy.VM, results); err != nil {
			t.Fatal(err)
		}
		p, err := LastProof(state, policy.VM)
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	p := last(Result{Verdict: Held}, Result{Verdict: NotEnforced})
	if !p.Passed() || !p.Current() {
		t.Errorf("got %#v", p)
	}
	touched, rebuilt, rebooted := *p, *p, *p
	touched.Stamp, rebuilt.Stamp, rebuilt.Binary, rebooted.Kernel = "1 1", "1 1", "sha256:0", "another"
	if !touched.Current() || rebuilt.Current() || rebooted.Current() {
		t.Error("Current does not go by the binary's content and the kernel")
	}
	for _, verdict := range []Verdict{Breached, Unchecked} {
		if last(Result{Verdict: Held}, Result{Verdict: verdict}).Passed() {
			t.Errorf("it passed with one %s", verdict)
		}
	}
	if last(Result{Verdict: NotEnforced}).Passed() {
		t.Error("it passed with nothing held")
	}
	if none, err := LastProof(state, policy.Native); none != nil || err != nil || none.Passed() || none.Current() {
		t.Errorf("another backend has %v, %v", none, err)
	}
	for _, bad := range []string{"", "{", `{"version": 2, "backend": "vm", "held": 1}`, `{"version": 1, "backend": "native", "held": 1}`} {
		if err := os.WriteFile(proofPath(state, policy.VM), []byte(bad), 0o600); err != nil {
			t.Fatal(err)
		}
		if p, err := LastProof(state, policy.VM); p != nil || err == nil {
			t.Errorf("%q reads as %v", bad, p)
		}
	}
}
