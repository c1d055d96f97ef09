package vm

import (
	"os"
	"path/filepath"
	"testing"

	"cordon/internal/view"
)

func TestAProjectsLinkChoosesNoProgramOfTheSystems(t *testing.T) {
	project, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = os.Symlink("/bin/sh", project+"/xz")
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", project)
	if findProgram("xz") == "" {
		t.Fatal("the link is not followed outside a project either")
	}
	view.Shun(project, nil)
	if path := findProgram("xz"); path != "" {
		t.Errorf("the project has chosen %s", path)
	}
}
