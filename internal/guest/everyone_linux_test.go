package guest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// Signal 0 only asks who is there, and this test's parent always is.
func TestEveryoneIsNobodyOutsideABox(t *testing.T) {
	var g guest
	if os.Getpid() != 1 && (signalEveryone(0) || g.signalOffspring(0, 0) || g.signalOffspring(2, 0)) {
		t.Error("a process that is not PID 1 would signal others")
	}
	if SignalDescendants(1, unix.Signal(0)) || SignalDescendants(0, unix.Signal(0)) {
		t.Error("every process counts as a descendant")
	}
}

func TestOnlyOnePlaceSignalsEveryProcess(t *testing.T) {
	files, _ := filepath.Glob("*.go")
	var found []string
	for _, name := range files {
		if code, _ := os.ReadFile(name); !strings.HasSuffix(name, "_test.go") && strings.Contains(string(code), "Kill(-1") {
			found = append(found, name)
		}
	}
	if len(found) != 1 || found[0] != "everyone_linux.go" {
		t.Errorf("kill(-1) is in %v", found)
	}
}
