package box

import (
	"os"
	"path/filepath"
	"testing"

	"cordon/internal/fsx"
	"cordon/internal/policy"
	"cordon/internal/testenv"
	"cordon/internal/view"
)

// sampleBox has the files of testdata/v1, which have no version of their own.
func sampleBox(t *testing.T) *Box {
	t.Helper()
	p := &Project{Host: view.Host{State: t.TempDir()}, Root: t.TempDir()}
	b := p.Box(&policy.Policy{Box: policy.DefaultBox}, nil)
	if err := os.CopyFS(b.Path, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	return b
}

func TestTheSampleOfAnUnfinishedAdoptionNamesItsBox(t *testing.T) {
	if from := sampleBox(t).adoptingFrom(); from != "audit1-d0003" {
		t.Fatalf("it is from %q", from)
	}
}

func TestTheSampleOfASurveyStillCallsForACopy(t *testing.T) {
	b := sampleBox(t)
	if fsx.OnOverlay(b.Host.State) {
		testenv.Missing(t, "a TMPDIR that is not on an overlay")
	}
	w := &workspace{Box: b, mode: policy.Review}
	if why := w.whyCopy(b.layers("")[0]); why != "a/b/c/d/theirs belongs to another user" {
		t.Fatalf("the reason is %q", why)
	}
}

func TestAStoredClaimKeepsAProjectsAddress(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("shop-ff0a01d53d837e70", filepath.Join(dir, "shop")); err != nil {
		t.Fatal(err)
	}
	for root, owns := range map[string]bool{"/home/ada/shop": true, "/home/ada/other/shop": false} {
		if label, err := (&Project{Root: root}).projectLabel(dir); err != nil || (label == "shop") != owns {
			t.Errorf("%s is called %q: %v", root, label, err)
		}
	}
}
