package commits

import (
	"os"
	"strings"
	"testing"
)

func TestStoredFilesOfALiveLayer(t *testing.T) {
	b := newBox(t, "")
	b.must(os.CopyFS(b.Dir, os.DirFS("testdata/v1")))
	b.must(os.MkdirAll(b.Layer, 0o700))
	b.must(b.unshelve(b.Dir + doneDir))
	ref, err := os.ReadFile(b.Layer + "/refs/heads/main")
	b.must(err)
	b.equal("the branch", string(ref), strings.Repeat("b", 40)+"\n")
}
