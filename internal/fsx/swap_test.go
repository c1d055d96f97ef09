package fsx

import (
	"os"
	"path/filepath"
	"testing"
)

func TestReplaceUnsyncedLeavesOnlyTheNewFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	for _, want := range []string{"the first", "second"} {
		if err := ReplaceUnsynced(path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
		got, _ := os.ReadFile(path)
		if entries, _ := os.ReadDir(dir); string(got) != want || len(entries) != 1 {
			t.Fatalf("got %q among %v", got, entries)
		}
	}
}
