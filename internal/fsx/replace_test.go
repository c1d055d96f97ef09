package fsx

import (
	"os"
	"path/filepath"
	"testing"
)

func TestReplaceTakesALinksPlaceAndLeavesNoDraft(t *testing.T) {
	dir := t.TempDir()
	path, other := filepath.Join(dir, "file"), filepath.Join(dir, "other")
	if err := Replace(other, []byte("other"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(other, path); err != nil {
		t.Fatal(err)
	}
	if err := ReplaceUnsynced(path, []byte("new"), 0o640); err != nil {
		t.Fatal(err)
	}
	if err := Replace(dir, nil, 0o600); err == nil {
		t.Error("a directory was replaced")
	}
	got, _ := os.ReadFile(path)
	kept, _ := os.ReadFile(other)
	info, _ := os.Lstat(path)
	drafts, _ := filepath.Glob(filepath.Join(filepath.Dir(dir), ".new-*"))
	if string(got) != "new" || string(kept) != "other" || info.Mode() != 0o640 || len(drafts) > 0 {
		t.Errorf("the file has %q and mode %v, the link's target %q; drafts: %q", got, info.Mode(), kept, drafts)
	}
}
