package change_test

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"cordon/internal/change"
	"cordon/internal/change/changetest"
	"cordon/internal/fsx"
	"cordon/internal/git"
	"cordon/internal/replica"
	"cordon/internal/testenv"
)

// box is a store over a scratch project, whose runs are shell scripts on a
// real rootless overlay.
type box struct {
	changetest.T
	*change.Store
	cfg    change.Config
	hidden []string
}

func needOverlay(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	defer func() { _ = fsx.RemoveAll(dir + "/w") }()
	t.Setenv("HOME", dir)
	t.Setenv("XDG_CONFIG_HOME", dir)
	if fsx.Portable {
		return
	}
	probe := exec.Command(testenv.Program(t, "unshare"), "-Urm", "sh", "-c",
		"mkdir l u w && mount -t overlay -o userxattr,lowerdir=l,upperdir=u,workdir=w none l")
	probe.Dir = dir
	if out, err := probe.CombinedOutput(); err != nil {
		testenv.Missing(t, "a rootless overlay: "+string(out))
	}
}

func scratch(t interface {
	changetest.T
	Cleanup(func())
}) string {
	dir, err := os.MkdirTemp("", "change")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = fsx.RemoveAll(dir) })
	return dir
}

// newBox makes a project by running setup in it.
func newBox(t *testing.T, setup string) *box {
	t.Helper()
	needOverlay(t)
	return boxAt(t, scratch(t), scratch(t), setup)
}

func boxAt(t changetest.T, project, dir, setup string) *box {
	t.Helper()
	b := &box{T: t, cfg: change.Config{Dir: dir, Project: project}}
	b.host(setup)
	var err error
	if _, missing := os.Lstat(project + "/.git"); missing == nil {
		b.cfg.Repo, err = git.Discover(project)
		b.must(err)
	}
	b.Store, err = change.Open(b.cfg)
	b.must(err)
	return b
}

// commitAll ends a setup script. The pause keeps the index from being racy.
const commitAll = "\nsleep 0.02; git init -q; git add -A; git -c user.name=t -c user.email=t@example.test commit -qm start"

func (b *box) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// shell runs a script as the root of a user namespace, whoever runs the tests.
func shell(t changetest.T, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("unshare", append([]string{"-Urm", "sh", "-c", "umask 022\n" + script, "sh"}, args...)...)
	if runtime.GOOS != "linux" {
		cmd = exec.Command("sh", cmd.Args[3:]...)
	}
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatal(script, "\n", err, ": ", string(out))
	}
	return string(out)
}

func (b *box) host(script string) string {
	b.Helper()
	return shell(b, b.cfg.Project, script)
}

// inside runs a script on the overlay, within a run that the caller has begun.
func (b *box) inside(script string) string {
	b.Helper()
	if fsx.Portable { // a copy takes the overlay's place
		c := replica.Config{Dir: b.cfg.Dir + "/copy", Lower: b.cfg.Project, Upper: b.cfg.Dir + "/upper", Hidden: b.hidden}
		tree, err := replica.Sync(c)
		b.must(err)
		defer func() { b.must(errors.Join(replica.Harvest(c), fsx.RemoveAll(c.Dir))) }()
		return shell(b, tree, script)
	}
	defer func() { b.must(fsx.RemoveAll(b.cfg.Dir + "/work")) }()
	return shell(b, "/", `mkdir "$1/work" && mount -t overlay -o "userxattr,volatile,lowerdir=$2,upperdir=$1/upper,workdir=$1/work" none "$2" && cd "$2" || exit
`+script, b.cfg.Dir, b.cfg.Project)
}

func (b *box) begin() *change.Run {
	b.Helper()
	r, err := b.Begin(b.hidden)
	b.must(err)
	return r
}

func (b *box) end(r *change.Run) {
	b.Helper()
	set, err := r.End()
	b.must(err)
	if got, want := describe(set), b.pending(change.Options{}); got != want {
		b.Fatal("the run ended with\n", got, "\nbut afterwards there is\n", want)
	}
}

func (b *box) run(script string) string {
	b.Helper()
	r := b.begin()
	out := b.inside(script)
	b.end(r)
	return out
}

// race runs a script in the box while the host runs another.
func (b *box) race(script, onHost string, snapshot bool) {
	b.Helper()
	r := b.begin()
	if snapshot {
		r.AwaitSnapshot()
	} else {
		r.StopSnapshot()
	}
	b.inside(script)
	time.Sleep(10 * time.Millisecond) // a tick of the file clock, for kernels before 6.13
	b.host(onHost)
	b.end(r)
}

// describe spells changes as "M a, D b!", with ! for a conflict, ~ for a merge
// and ? for a held path.
func describe(set *change.Set) string {
	var all []string
	for _, c := range set.Changes {
		s := strings.ToUpper(string(c.Status[:1])) + " " + c.Path
		for i, on := range []bool{c.Conflict != "", c.Merges, c.Held} {
			if on {
				s += "!~?"[i : i+1]
			}
		}
		all = append(all, s)
	}
	return strings.Join(all, ", ")
}

func (b *box) changes(opts change.Options) *change.Set {
	b.Helper()
	set, err := b.Changes(opts)
	b.must(err)
	return set
}

func (b *box) pending(opts change.Options) string {
	b.Helper()
	set := b.changes(opts)
	defer set.Close()
	return describe(set)
}

func (b *box) expect(want string) {
	b.Helper()
	b.equal(b.pending(change.Options{}), want)
}

func (b *box) equal(got, want string) {
	b.Helper()
	if got != want {
		b.Fatal("\ngot  ", got, "\nwant ", want)
	}
}

func commit(plan *change.Plan, err error) error {
	if err != nil {
		return err
	}
	defer plan.Close()
	return plan.Commit()
}

func (b *box) apply(paths ...string) {
	b.Helper()
	b.must(commit(b.Apply(change.Options{Paths: paths})))
}

func (b *box) discard(paths ...string) {
	b.Helper()
	b.must(commit(b.Discard(change.Options{Paths: paths})))
}

func (b *box) undo() {
	b.Helper()
	_, err := b.Undo()
	b.must(err)
}

func (b *box) tree() changetest.Tree { return changetest.Read(b, b.cfg.Project) }

func (b *box) expectTree(when string, want changetest.Tree) {
	b.Helper()
	changetest.Expect(b, when, b.cfg.Project, want)
}

// expectFollows checks that the box has nothing of its own left.
func (b *box) expectFollows() {
	b.Helper()
	changetest.Expect(b, "the upper directory", b.Upper(), changetest.Tree{})
}

// listing is a script that describes the tree in which it runs.
const listing = `find . -mindepth 1 -path ./.git -prune -o -printf '%p %y %m %l\n' -type f -exec cksum {} + | sort`
