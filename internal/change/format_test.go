package change_test

import (
	"flag"
	"os"
	"os/exec"
	"testing"

	"cordon/internal/change"
	"cordon/internal/fsx"
)

var writeSample = flag.String("sample", "", "write a sample of the stored formats to this new `folder`")

// The sample is a store and its project, caught with every file in use: an
// apply to undo that is not yet logged, a pending change with a kept base, an
// opened-up mode, and a run whose supervisor was killed.
func TestWhatIsStoredOpens(t *testing.T) {
	b := newBox(t, tenLines+"; echo old >applied")
	b.run(editTop + "; echo new >applied; echo x >locked; chmod 200 locked")
	b.apply("applied")
	modes, err := os.ReadFile(b.cfg.Dir + "/modes")
	b.must(err)
	b.hidden = []string{"hidden"}
	b.begin().StopSnapshot()
	b.must(os.WriteFile(b.cfg.Dir+"/modes", modes, 0o600))
	b.must(os.WriteFile(b.Upper()+"/hidden", nil, 0o600))
	b.must(os.Chmod(b.Upper()+"/locked", 0o600))
	dir := *writeSample
	if dir == "" {
		dir = scratch(t) + "/sample"
	}
	b.must(os.CopyFS(dir+"/store", os.DirFS(b.cfg.Dir)))
	b.must(os.CopyFS(dir+"/project", os.DirFS(b.cfg.Project)))
	checkSample(t, dir)
}

func TestVersion1StillOpens(t *testing.T) {
	needOverlay(t)
	checkSample(t, "testdata/v1")
}

func checkSample(t *testing.T, sample string) {
	dir := scratch(t)
	if out, err := exec.Command("sh", "-c", `cp -rT "$1" "$2" && chmod -R u=rwX,go=rX "$2"`, "sh", sample, dir).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	b := boxAt(t, dir+"/project", dir+"/store", editEnd)
	_, err := b.Recover()
	b.must(err)
	b.expect("M f~, A locked")
	var logged change.Receipt
	b.must(b.Record(func(r change.Receipt) error { logged = r; return nil }))
	if logged.Action != "apply" || logged.Count != 1 || logged.Paths[0] != "applied" || b.Unrecorded() {
		t.Errorf("the receipt is %+v", logged)
	}
	b.undo()
	b.equal(b.host("cat applied"), "old\n")
	b.apply()
	b.equal(b.host("cat applied; xargs <f"), "new\n"+bothEnds)
	if st, _ := fsx.Lstat(dir + "/project/locked"); st.Mode != 0o200 {
		t.Errorf("the opened-up file has mode %o", st.Mode)
	}
}
