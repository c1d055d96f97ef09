package clone

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyARunForAWarmBoxGoesWithoutAnEarlyGuest(t *testing.T) {
	state, root, elsewhere := t.TempDir(), t.TempDir(), t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	for _, box := range []string{"default", "named"} {
		sign := filepath.Join(state, "cordon", Sign(root, box))
		if err := errors.Join(os.MkdirAll(root+"/a/b", 0o700), os.MkdirAll(filepath.Dir(sign), 0o700), os.WriteFile(sign, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		dir, args string
		warm      bool
	}{
		{root, "true", true},
		{root + "/a/b", "-q -- git -b other --rm", true},
		{root, "--box=named true", true},
		{root, "-b other true", false},
		{root, "--rm true", false},
		{elsewhere, "true", false},
	} {
		if t.Chdir(c.dir); seemsWarm(strings.Fields(c.args)) != c.warm {
			t.Errorf("%+v", c)
		}
	}
}
