package box

import (
	"os"
	"testing"

	"cordon/internal/policy"
	"cordon/internal/view"
)

// A later release must find a box where this one put it, and open it.
func TestABoxOfVersion1IsFoundAndOpens(t *testing.T) {
	state := t.TempDir()
	if err := os.CopyFS(state+"/boxes/cafbar-85030fa3c9ecef1a/default", os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	p := &Project{Host: view.Host{State: state}, Root: "/home/u/caf\xe9 bar"}
	b := p.Box(&policy.Policy{Box: policy.DefaultBox}, nil)
	if exists, err := b.Exists(); !exists || err != nil {
		t.Fatalf("at %s: %v, %v", b.Path, exists, err)
	}
}
