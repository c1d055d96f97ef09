//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"cordon/internal/testenv"
)

// racing reports whether the tests run with -race. Then so does cordon.
var racing = sync.OnceValue(func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
})

// needNoCgo is for what starts the landlock backend's guest.
func needNoCgo(t *testing.T) {
	t.Helper()
	if racing() {
		testenv.Missing(t, "a cordon without cgo, which the race detector needs")
	}
}

// buildPrograms puts cordon and the probe in binDir.
func buildPrograms() error {
	compile := func(cgo string, args ...string) error {
		cmd := exec.Command("go", append([]string{"build", "-o", binDir + "/"}, args...)...)
		cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED="+cgo), os.Stderr
		return cmd.Run()
	}
	if err := compile("0", "cordon/cmd/cordon", "cordon/e2e/probe"); err != nil || !racing() {
		return err
	}
	return compile("1", "-race", "-tags=netgo,osusergo", "-ldflags=-linkmode=external -extldflags=-static", "cordon/cmd/cordon")
}

// watchRaces fails the test for a race in any cordon that has the world's
// environment, also one that is detached or whose failure the test expects.
func (w *world) watchRaces() {
	w.setenv("GORACE", "atexit_sleep_ms=0 log_path="+w.root+"/race")
	w.t.Cleanup(func() {
		reports, _ := filepath.Glob(w.root + "/race.*")
		for _, path := range reports {
			w.t.Error(w.read(path))
		}
	})
}
