package commits

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"cordon/internal/fsx"
	"cordon/internal/git"
	"cordon/internal/git/gittest"
	"cordon/internal/testenv"
)

// testBox is a box reduced to its overlay: the real kernel and the real git
// write the layer.
type testBox struct {
	*Store
	t         *testing.T
	root, dir string // the overlay covers root, and keeps its upper in dir
	sandboxes int
}

// newBox runs setup after gittest.Init, and makes a box where that ends.
func newBox(t *testing.T, setup string) *testBox {
	t.Helper()
	testenv.Program(t, "unshare")
	testenv.Namespaces(t)
	root := gittest.Home(t)
	b := &testBox{t: t, root: root, dir: os.Getenv("HOME") + "/box"}
	t.Cleanup(func() { _ = fsx.RemoveAll(b.dir) })
	repo, err := git.Discover(gittest.Sh(t, root, "mkdir -p ~/box/upper ~/box/work; {\n"+gittest.Init+setup+"\n} >&2; pwd"))
	if err != nil {
		t.Fatal(err)
	}
	b.Store = Open(Config{Dir: b.dir + "/git", Box: "default", Repo: repo, Layer: b.dir + "/upper" + strings.TrimPrefix(repo.Common, root)})
	if err := b.sandbox([]string{"true"}, nil, nil, nil); err != nil {
		testenv.Missing(t, "overlayfs in a user namespace")
	}
	return b
}

func (b *testBox) sandbox(argv []string, stdin io.Reader, stdout, stderr io.Writer) error {
	const mount = `mount -t overlay -o "userxattr,lowerdir=$1,upperdir=$2/upper,workdir=$2/work" overlay "$1"; cd "$3"; export TMPDIR=$2; shift 3; exec "$@"`
	cmd := exec.Command("unshare", append([]string{"-Urm", "sh", "-ec", mount, "sh", b.root, b.dir, b.Repo.Top}, argv...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	b.sandboxes++
	return cmd.Run()
}

// inside runs a script in the box, with neither Begin nor End.
func (b *testBox) inside(script string) string {
	b.t.Helper()
	var out, stderr strings.Builder
	if err := b.sandbox([]string{"sh", "-ec", script}, nil, &out, &stderr); err != nil {
		b.t.Fatalf("%s\n%v\n%s%s", script, err, &out, &stderr)
	}
	return strings.TrimSpace(out.String())
}

func (b *testBox) begin(filesPending bool) string {
	b.t.Helper()
	note, err := b.Begin(filesPending)
	b.must(err)
	return note
}

// run is a whole run, which must leave the host as it was.
func (b *testBox) run(script string) string {
	b.t.Helper()
	before := b.fingerprint()
	b.begin(true)
	out := b.inside(script)
	b.must(b.End(b.sandbox))
	b.equal("the host after a run", b.fingerprint(), before)
	return out
}

func (b *testBox) fingerprint() string {
	return gittest.Sh(b.t, b.root, `find . -printf '%p %s %m\n' -type f -exec cksum {} + | sort`)
}

func (b *testBox) outside(script string) {
	b.t.Helper()
	gittest.Sh(b.t, b.Repo.Top, script)
}

func (b *testBox) work() Work {
	b.t.Helper()
	w, err := b.Pending()
	b.must(err)
	return w
}

// summary is the pending work as "refs | subjects | paths".
func (b *testBox) summary() string {
	b.t.Helper()
	w := b.work()
	if w.Problem != "" {
		return "problem: " + w.Problem
	}
	var words []string
	for _, ref := range w.Refs {
		name := strings.TrimPrefix(string(ref.Name), "refs/")
		if ref.Module != project {
			name = string(ref.Module) + ":" + name
		}
		words = append(words, name)
	}
	words = append(words, "|")
	for _, c := range w.Commits {
		words = append(words, c.Subject)
	}
	return strings.Join(append(append(words, "|"), w.Paths...), " ")
}

func (b *testBox) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *testBox) equal(what, got, want string) {
	b.t.Helper()
	if got != want {
		b.t.Fatalf("%s:\n%s\nwant:\n%s", what, got, want)
	}
}

func (b *testBox) holds(what, got, want string) {
	b.t.Helper()
	if !strings.Contains(got, want) {
		b.t.Fatalf("%s: %q lacks %q", what, got, want)
	}
}

// commit is a script that commits a new file with its name as the subject.
func commit(name string) string {
	return "echo " + name + " > " + name + "; git add " + name + "; git commit -qm " + name + " " + name + "\n"
}
