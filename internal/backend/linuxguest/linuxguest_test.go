package linuxguest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/fault"
)

func TestTheGuestIsThisProgramOrLiesBesideIt(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	self, beside := filepath.Join(dir, "cordon"), filepath.Join(dir, "cordon-linux-arm64")
	if got, err := find(self, "linux", "arm64"); got != self || err != nil {
		t.Errorf("on Linux: %q, %v", got, err)
	}
	if _, err := find(self, "darwin", "arm64"); !strings.Contains(fault.HintOf(err), "GOOS=linux GOARCH=arm64") {
		t.Errorf("with none: %v", err)
	}
	for content, usable := range map[string]bool{"\x7fELF\x02": true, "\xcf\xfa\xed\xfe": false, "": false} {
		if err := os.WriteFile(beside, []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
		if got, err := find(self, "darwin", "arm64"); (err == nil) != usable || (got == beside) != usable {
			t.Errorf("with %q: %q, %v", content, got, err)
		}
	}
}
