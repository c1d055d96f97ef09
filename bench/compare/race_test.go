//go:build linux

package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestARowJudgesTheMedianAgainstItsTarget(t *testing.T) {
	for reference, want := range map[float64]string{
		2:   "| x | 3.0 ms | 2.0 to 4.0 | 1.50 | 2.00: met |",
		1.2: "| x | 3.0 ms | 2.0 to 4.0 | 2.50 | 2.00: **missed** |",
	} {
		if got := row(entrant{name: "x", target: 2}, []float64{900, 1, 3, 2, 4}, reference); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestACommandThatFailsHasNoTime(t *testing.T) {
	err := race(0, 1, entrant{name: "x", command: func() *exec.Cmd { return exec.Command("sh", "-c", "echo why >&2; exit 1") }})
	if err == nil || !strings.Contains(err.Error(), "why") {
		t.Errorf("got %v", err)
	}
}
