package guest

import (
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"cordon/internal/testenv"
)

// In a box that is not walled, a command may lower the guest's limits.
func TestABirthrightIsTakenOnce(t *testing.T) {
	child := exec.Command(testenv.Program(t, "sleep"), "60")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()
	pid := child.Process.Pid
	var l lineage
	right, err := l.nextBirthright()
	if err != nil || !takeBirthright(pid, right) || takeBirthright(pid, right) {
		t.Fatal("want it the first time alone", err)
	}
	var lowered unix.Rlimit
	if unix.Prlimit(pid, birthright, nil, &lowered) != nil || unix.Prlimit(0, birthright, &lowered, nil) != nil {
		t.Fatal("cannot lower the limit")
	}
	if takeBirthright(pid, right) {
		t.Error("it came back during a birth")
	}
	if right, err = l.nextBirthright(); err == nil && takeBirthright(pid, right) {
		t.Error("it came back for the next birth")
	}
}
