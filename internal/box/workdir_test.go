package box

import (
	"os"
	"path/filepath"
	"testing"

	"cordon/internal/wire"
)

func TestOnlyAWritableOverlayTakesOverItsWorkDirectory(t *testing.T) {
	dir := t.TempDir()
	for _, writable := range []bool{false, true} {
		if err := os.MkdirAll(filepath.Join(dir, "work"), 0); err != nil {
			t.Fatal(err)
		}
		if err := readyWork(wire.Mount{Work: dir, Writable: writable}); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Lstat(filepath.Join(dir, "work")); os.IsNotExist(err) != writable {
			t.Errorf("writable is %t, and the kernel's directory: %v", writable, err)
		}
	}
}
