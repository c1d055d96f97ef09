//go:build darwin || (portable && folding)

package change_test

import (
	"strings"
	"testing"

	"cordon/internal/change"
	"cordon/internal/testenv"
)

// foldingBox needs a TMPDIR that ignores letter case, as a Mac's does.
func foldingBox(t *testing.T, setup string) *box {
	b := newBox(t, setup)
	if b.host("touch probe; test -e PROBE && echo folds; rm probe") == "" {
		testenv.Missing(t, "a TMPDIR that ignores letter case")
	}
	return b
}

func TestFoldingKeepsTheProjectsSpelling(t *testing.T) {
	b := foldingBox(t, "mkdir dir; echo 1 >readme; echo 1 >dir/a")
	b.run("rm -r readme dir; echo 2 >README; mkdir DIR; echo 2 >DIR/A")
	b.expect("M dir/a, M readme")
	b.apply()
	b.equal(b.host("ls . dir; cat readme dir/a"), ".:\ndir\nreadme\n\ndir:\na\n2\n2\n")
}

func TestFoldingDoesNotReachAHiddenFile(t *testing.T) {
	b := foldingBox(t, "echo secret >.env")
	b.hidden = []string{".env"}
	b.run("rm .env; echo planted >.ENV")
	b.expect("")
	b.apply()
	b.equal(b.host("cat .env"), "secret\n")
}

// A hard link keeps the other spelling in the upper.
func TestFoldingRefusesAnotherSpelling(t *testing.T) {
	b := foldingBox(t, "echo secret >.env")
	b.hidden = []string{".env"}
	b.run("rm .env; echo planted >.ENV; ln .ENV twin")
	b.expect("A .ENV!?, A twin")
	if err := commit(b.Apply(change.Options{Paths: []string{".ENV"}})); err == nil || !strings.Contains(err.Error(), "spells this name another way") {
		t.Errorf(".ENV was not refused: %v", err)
	}
	b.equal(b.host("cat .env"), "secret\n")
}
