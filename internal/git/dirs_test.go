package git

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAFolderThatCannotBeOpenedHidesNoOtherGitDirectory(t *testing.T) {
	r := &Repo{Common: t.TempDir()}
	root, err := os.OpenRoot(r.Common)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	tooDeep := "worktrees" + strings.Repeat("/"+strings.Repeat("x", 200), 25)
	for _, err := range []error{root.MkdirAll(tooDeep, 0o700), root.MkdirAll("modules/sub", 0o700), root.WriteFile("modules/sub/HEAD", nil, 0o600)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if dirs := r.Dirs(); !slices.Contains(dirs, r.Common+"/modules/sub") {
		t.Errorf("the submodule is missing from %q", dirs)
	}
}
