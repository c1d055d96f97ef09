package replica

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cordon/internal/fsx"
)

// rig is a workspace that counts what it copies and skips.
type rig struct {
	testing.TB
	Config
	copied  int
	skipped []string
}

// newRig makes a project by running a script in it.
func newRig(t testing.TB, script string) *rig {
	root := t.TempDir()
	t.Cleanup(func() { _ = fsx.RemoveAll(root) }) // whatever the modes
	r := &rig{TB: t, Config: Config{Dir: root + "/replica", Lower: root + "/lower", Upper: root + "/upper"}}
	r.Progress = func(files int, _ int64) { r.copied = files }
	r.Config.Skipped = func(path string, _ error) { r.skipped = append(r.skipped, path) }
	r.must(os.Mkdir(r.Lower, 0o755))
	r.must(os.Mkdir(r.Upper, 0o755))
	r.sh(r.Lower, script)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) sh(dir, script string) string {
	r.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// settle waits until the project's files are old enough to be copied only once.
func (r *rig) settle() { time.Sleep(25 * time.Millisecond) }

func (r *rig) sync() string {
	r.Helper()
	r.copied, r.skipped = 0, nil
	tree, err := Sync(r.Config)
	r.must(err)
	return tree
}

func (r *rig) run(script string) string {
	r.Helper()
	out := r.sh(r.sync(), script)
	r.must(Harvest(r.Config))
	return out
}

// wantUpper compares all but the upper's directories with "path=content" words.
// A whiteout has no "=".
func (r *rig) wantUpper(want string) {
	r.Helper()
	got := r.sh(r.Upper, `find . ! -type d | LC_ALL=C sort | while read -r f; do
		if [ -c "$f" ] || [ "$(readlink "$f")" = "/dev/null/deleted in the box" ]; then echo "${f#./}"; elif [ -L "$f" ]; then echo "${f#./}=@$(readlink "$f")"; else echo "${f#./}=$(cat "$f")"; fi
	done`)
	if got = strings.Join(strings.Fields(got), " "); got != want {
		r.Fatalf("the upper holds %q, want %q", got, want)
	}
}

// snapshot describes each entry below root.
func (r *rig) snapshot(root string) map[string]string {
	r.Helper()
	all := map[string]string{}
	r.must(filepath.Walk(root+"/", func(path string, info fs.FileInfo, err error) error {
		if err != nil || len(path) == len(root)+1 {
			return err
		}
		var content []byte
		switch {
		case info.Mode().IsRegular():
			content, err = os.ReadFile(path)
		case info.Mode()&fs.ModeSymlink != 0:
			var target string
			target, err = os.Readlink(path)
			content = []byte(target)
		}
		all[path[len(root)+1:]] = fmt.Sprintf("%v %s", info.Mode(), content)
		return err
	}))
	return all
}

func (r *rig) wantSame(what string, got, want map[string]string) {
	r.Helper()
	both := maps.Clone(got)
	maps.Copy(both, want)
	for path := range both {
		if got[path] != want[path] {
			r.Fatalf("%s: %q is %q, want %q", what, path, got[path], want[path])
		}
	}
}
