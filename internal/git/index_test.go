package git

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"cordon/internal/git/gittest"
)

func openIndex(t testing.TB, r *Repo) *Index {
	t.Helper()
	x, err := r.OpenIndex()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = x.Close() })
	return x
}

const manyFiles = `mkdir -p d/e z; for i in $(seq 300); do echo $i > d/e/f$i; done; echo x > "$(printf 'odd\n\377')"
echo z > z/z; echo > d.txt; ln -s a link; chmod +x a; git add .; git commit -qm more
`

const splitIndex = `git config splitIndex.maxPercentChange 100; git update-index --split-index
for i in $(seq 100 299); do echo new > d/e/f$i; done; rm d/e/f3? src/b; echo n > d/new; echo > 0; git add -A
`

func TestIndexAgreesWithGit(t *testing.T) {
	const longName = `git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:a),$(printf 'long/%05000d' 1);`
	for name, script := range map[string]string{
		"v2":       longName,
		"v3":       "echo > new; git add -N new; git update-index --skip-worktree a",
		"v4":       longName + "echo > new; git add -N new; git update-index --index-version 4",
		"split":    splitIndex,
		"split v4": "git update-index --index-version 4;" + splitIndex,
		"sparse":   "git sparse-checkout set --sparse-index src",
		"sha256":   "rm -rf .git; git init -q --object-format=sha256; git add .;" + splitIndex,
		"conflict": "git update-index --split-index; git checkout -qb x; echo x > a; git commit -qam x; git checkout -q main; echo y > a; git commit -qam y; git merge x || :",
	} {
		t.Run(name, func(t *testing.T) {
			root := gittest.Home(t)
			sh(t, root, gittest.Init+manyFiles+script)
			x := openIndex(t, discover(t, root+"/p"))
			if err := x.Load(); err != nil {
				t.Fatal(err)
			}
			var got strings.Builder
			for e := range x.Under("") {
				fmt.Fprintf(&got, "%06o %s %d\t%s\x00", e.Mode, e.ID, e.Stage, e.Path)
				if found, ok := x.Lookup(e.Path); !ok || e.Stage < 2 && found != e {
					t.Errorf("Lookup(%q) = %v, %v", e.Path, found, ok)
				}
			}
			if want := sh(t, root+"/p", "git ls-files -z --stage --sparse"); got.String() != want {
				t.Errorf("got\n%q\nwant\n%q", &got, want)
			}
			if _, ok := x.Lookup("d"); ok || !x.HasDir("d") || x.HasDir("a") || x.HasDir("d.") {
				t.Error("directories are confused with files")
			}
		})
	}
}

func TestIndexIsASnapshotWithStatData(t *testing.T) {
	root := gittest.Home(t)
	sh(t, root, gittest.Init+"echo > n; git add -N n; git update-index --skip-worktree src/b")
	r := discover(t, root+"/p")
	x := openIndex(t, r)
	sh(t, r.Top, "git rm -q --cached a")
	e, _ := x.Lookup("a")
	info, _ := os.Stat(r.Top + "/a")
	if !e.Mtime.Equal(info.ModTime()) || e.Size != 2 || uint64(e.Ino) != statOf(info).Ino&0xffffffff || x.Written().Before(e.Mtime) {
		t.Errorf("got %+v", e)
	}
	n, _ := x.Lookup("n")
	b, _ := x.Lookup("src/b")
	if got := []bool{n.IntentToAdd, n.SkipWorktree, b.IntentToAdd, b.SkipWorktree}; !slices.Equal(got, []bool{true, false, false, true}) {
		t.Errorf("flags: %v", got)
	}
}

func TestMissingAndDamagedIndex(t *testing.T) {
	root := gittest.Home(t)
	sh(t, root, gittest.Init+"truncate -s 100 .git/index")
	r := discover(t, root+"/p")
	if x := openIndex(t, r); x.Load() == nil || x.HasDir("") {
		t.Error("a cut-off index loads")
	}
	sh(t, r.Dir, "rm index")
	for _, x := range []*Index{nil, openIndex(t, r)} {
		if x.Load() != nil || x.HasDir("") {
			t.Error("no index is not an empty one")
		}
	}
	sh(t, r.Dir, "mkfifo index")
	if _, err := r.OpenIndex(); err == nil {
		t.Error("a FIFO opens")
	}
}

func FuzzIndex(f *testing.F) {
	root := gittest.Home(f)
	sh(f, root, gittest.Init)
	for _, script := range []string{":", "git update-index --index-version 4", "git update-index --split-index; echo 2 > a; git add a"} {
		sh(f, root+"/p", script)
		data, _ := os.ReadFile(root + "/p/.git/index")
		shared, _ := os.ReadFile(sh(f, root, "ls $PWD/p/.git/sharedindex.* | head -1"))
		f.Add(data, shared)
	}
	f.Fuzz(func(t *testing.T, data, shared []byte) {
		tab := table{idSize: 20}
		if tab.parse(data, func(string) ([]byte, error) { return shared, nil }) != nil {
			return
		}
		for _, s := range tab.slots {
			if e := tab.entry(s); !IsID(e.ID) {
				t.Errorf("entry %+v", e)
			}
		}
	})
}

func BenchmarkIndex100k(b *testing.B) {
	root := gittest.Home(b)
	sh(b, root, gittest.Init+`seq 100000 | awk -v id=$(git rev-parse HEAD:a) '{print "100644 " id "\tsrc/pkg" $1%1000 "/file" $1 ".go"}' | git update-index --index-info`)
	r := discover(b, root+"/p")
	for _, version := range []string{"2", "4"} {
		sh(b, r.Top, "git update-index --index-version "+version)
		b.Run("v"+version, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				x, _ := r.OpenIndex()
				if _, ok := x.Lookup("src/pkg7/file7.go"); !ok || x.Close() != nil {
					b.Fatal("not found")
				}
			}
		})
	}
}
