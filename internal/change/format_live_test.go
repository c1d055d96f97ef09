package change_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// The sample is what a live box leaves of an apply that modified, added and
// deleted a file. The box has shed all three, so only "before" says that they were
// its own. It also has the mark for ignored entries.
func TestVersion2StillOpens(t *testing.T) {
	needOverlay(t)
	dir := scratch(t)
	if out, err := exec.Command("sh", "-c", `cp -rT testdata/v2 "$1" && mkdir -p "$1/store/upper" && chmod -R u=rwX,go=rX "$1"`, "sh", dir).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	b := boxAt(t, dir+"/project", dir+"/store", "true")
	b.expect("")
	before, err := os.ReadFile(dir + "/store/undo/before")
	b.must(err)
	b.must(os.WriteFile(dir+"/store/undo/before", []byte(strings.Replace(string(before), `"version":2`, `"version":3`, 1)), 0o600))
	if _, err := b.Undo(); err == nil || !strings.Contains(err.Error(), "version 3") {
		t.Errorf("a newer version: %v", err)
	}
	b.must(os.WriteFile(dir+"/store/undo/before", before, 0o600))
	b.undo()
	b.equal(b.host("grep -r '' . | sort"), "./deleted:old\n./modified:old\n")
	b.expect("A added, D deleted, M modified")
	b.apply()
	b.equal(b.host("grep -r '' . | sort"), "./added:new\n./modified:new\n")
}
