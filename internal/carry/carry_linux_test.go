package carry

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cordon/internal/fsx"
)

func eachTree(t *testing.T, test func(*testing.T, *rig)) {
	for name, overlay := range map[string]bool{"overlay": true, "copy": false} {
		t.Run(name, func(t *testing.T) { test(t, newRig(t, overlay)) })
	}
}

func manyFiles(t testing.TB, top string, n int) {
	for i := range n {
		write(t, top, fmt.Sprintf("d%d/e%d/f%d", i/1000, i/50, i), fmt.Sprintln(i))
	}
}

func TestASecondRunSendsOnlyWhatChanged(t *testing.T) {
	eachTree(t, func(t *testing.T, r *rig) {
		manyFiles(t, r.project(), 1000)
		first := r.push()
		r.fetch()
		same := r.push() + r.fetch()
		write(t, r.project(), "d0/e3/f150", "new")
		one := r.push()
		if first < 50_000 || same > 600 || one > 5000 {
			t.Fatalf("%d bytes at first, %d with no change, %d with one", first, same, one)
		}
		r.inBox(func(tree string) { write(t, tree, "made", noise(rand.New(rand.NewPCG(1, 1)), 100_000)) })
		if r.fetch(); r.push() > 600 {
			t.Fatal("what came from there went back")
		}
	})
}

// BenchmarkSecondPush reports the bytes, both ways, of a run on 100,000 unchanged files.
func BenchmarkSecondPush(b *testing.B) {
	r := newRig(b, true)
	manyFiles(b, r.project(), 100_000)
	first := r.push()
	r.fetch()
	var bytes int64
	for b.Loop() {
		bytes = r.push() + r.fetch()
	}
	b.ReportMetric(float64(bytes), "bytes/run")
	b.ReportMetric(float64(first), "first-bytes")
}

func TestBoxesAtOnceShareOneBase(t *testing.T) {
	r := newRig(t, true)
	manyFiles(t, r.project(), 200)
	var boxes sync.WaitGroup
	for i := range 10 {
		other := *r
		other.dir = fmt.Sprint(r.dir, "/", i)
		other.cargo.Layers = []Layer{{Lower: r.project(), Upper: other.dir + "/upper"}}
		write(t, other.dir, "upper/own", fmt.Sprint(i))
		other.restart()
		boxes.Go(func() {
			if _, err := other.over(uncut, other.pushing); err != nil {
				t.Error(err)
			}
		})
		defer func() { other.inBox(nil).is(t, other.pending(), "box") }()
	}
	if boxes.Wait(); len(r.store.names("bases")) != 1 || r.store.Unfetched() != 10 {
		t.Fatalf("bases %q for %d boxes", r.store.names("bases"), r.store.Unfetched())
	}
}

func TestHiddenAndIgnoredFilesAndCredentialsStayHere(t *testing.T) {
	r := newRig(t, true)
	write(t, r.project(), ".gitignore", "*.env\nbuild/\n", "plain", "PLAIN", "a.env", "SECRET", "build/x", "SECRET", "build/asked", "ASKED", "build/tracked", "TRACKED",
		"hidden/key", "SECRET", "excluded", "SECRET", "sub/.gitignore", "own\n", "sub/own", "SECRET", "inner/.gitignore", "kept\nleft\n", "inner/kept", "NESTED", "inner/left", "SECRET")
	r.git(`git add -f build/tracked; git commit -qm first; echo excluded >> .git/info/exclude; git worktree add -q ../other
		for f in hooks/pre-push FETCH_HEAD logs/HEAD tool-state worktrees/other/note; do echo SECRET >> .git/$f; done
		cd inner; git init -q; git add -f kept; git remote add origin https://me:SECRET@host.test/r`)
	// A box may edit the rules, but not so that it gets more of the host's files.
	write(t, r.dir, "upper/.gitignore", "", "upper/sub/.gitignore", "!own\n")
	r.cargo.Layers[0].Hidden, r.cargo.Ignoring.Send = []string{"hidden"}, []string{"build/asked"}
	r.push()
	for text, want := range map[string]bool{"SECRET": false, "PLAIN": true, "ASKED": true, "TRACKED": true, "NESTED": true, "host.test/r": true} {
		if r.stored(text) != want {
			t.Errorf("is %s there: %t", text, !want)
		}
	}
	if seen := r.inBox(nil); seen[".git/HEAD"] == "" || seen[".git/index"] == "" || seen["hidden"] != "" {
		t.Error(seen.names())
	}
}

func TestAStashOfIgnoredFilesIsRefused(t *testing.T) {
	r := newRig(t, true)
	write(t, r.project(), ".gitignore", "*.env\n", "new", "x", "sub/a.env", "SECRET")
	r.git("git add .gitignore; git commit -qm first; git stash -q --include-untracked")
	r.push()
	r.fetch()
	r.git("git stash -q --all")
	if _, err := r.over(uncut, r.pushing); err == nil || !strings.Contains(err.Error(), `stash holds "sub/a.env"`) {
		t.Fatal(err)
	}
	r.cargo.Ignoring.Send = []string{"a.env"}
	r.push()
}

func TestWhatWasNeverSentIsNeverDeleted(t *testing.T) {
	eachTree(t, func(t *testing.T, r *rig) {
		write(t, r.project(), ".gitignore", "*.log\n", "a/sent", "", "a/x.log", "", "b/sent", "", "b/key", "", "c/sent", "", "d/sent", "", "key", "mine")
		r.cargo.Layers[0].Hidden = []string{"b/key", "key"}
		r.push()
		write(t, r.project(), "c/since", "")
		r.inBox(func(tree string) {
			for _, dir := range []string{"/a", "/b", "/c", "/d"} {
				must(t, os.RemoveAll(tree+dir))
			}
			must(t, os.Symlink("/", tree+"/b"))
			write(t, tree, "key", "theirs")
		})
		r.cargo.Layers[0].Hidden = nil // a later command has no --hide
		r.fetch()
		got := r.pending()
		if got.names() != ".gitignore a a/x.log b b/key c c/since key" || !strings.HasSuffix(got["key"], "mine") || !slices.Equal(r.skipped, []string{"b", "key"}) {
			t.Fatalf("%q; skipped %q", got, r.skipped)
		}
	})
}

func TestIgnoredProductsStayThereUntilGivenUp(t *testing.T) {
	eachTree(t, func(t *testing.T, r *rig) {
		write(t, r.project(), ".gitignore", "deps/\n*.out\n")
		r.cargo.Ignoring.Send = []string{"report.out"}
		r.push()
		r.inBox(func(tree string) { write(t, tree, "deps/x", "1", "new/a.out", "2", "report.out", "3") })
		if r.fetch(); r.pending().names() != ".gitignore report.out" {
			t.Fatal(r.pending().names())
		}
		if r.push(); r.inBox(nil).names() != ".gitignore deps deps/x new new/a.out report.out" {
			t.Fatal(r.inBox(nil).names())
		}
		must(t, r.account.GiveUp())
		r.push()
		r.inBox(nil).is(t, r.pending(), "cleaned")
	})
}

func TestUnfetchedWorkIsNotOverwritten(t *testing.T) {
	r := newRig(t, true)
	write(t, r.project(), "a", "1")
	r.push()
	after := r.inBox(func(tree string) { write(t, tree, "a", "2") })
	r.restart()
	if _, err := r.over(uncut, r.pushing); !errors.Is(err, errUnfetched) {
		t.Fatal(err)
	}
	long := time.Now().Add(-2 * time.Hour)
	dir := r.store.berth(r.account.ID).dir
	must(t, errors.Join(os.Chtimes(dir, long, long), r.store.Sweep(time.Hour)))
	r.fetch()
	r.pending().is(t, after, "fetched")

	r.push()
	must(t, r.store.Sweep(0))
	if _, err := r.over(uncut, r.fetching); !errors.Is(err, ErrLost) || !r.account.Unfetched {
		t.Fatal(err)
	}
	if left := list(t, r.store.dir).names(); left != "bases blobs boxes latest nodes usage version" {
		t.Fatal(left)
	}
}

func TestAPurgeKeepsWhatItCannotTellToBeUnneeded(t *testing.T) {
	r := newRig(t, true)
	write(t, r.project(), "dir/a", "1", "dir/b", "2")
	r.push()
	after := r.inBox(func(tree string) { write(t, tree, "dir/a", "3") })
	// A link to itself fails to open for root too, as all does when descriptors have run out.
	for _, path := range []string{r.store.path("boxes"), r.store.path("nodes", r.account.Roots[0].hex())} {
		must(t, errors.Join(os.Rename(path, r.dir+"/away"), os.Symlink(path, path)))
		if err := r.store.purge(); !errors.Is(err, syscall.ELOOP) {
			t.Error(path, err)
		}
		must(t, errors.Join(os.Remove(path), os.Rename(r.dir+"/away", path)))
	}
	must(t, r.store.purge())
	r.fetch()
	r.pending().is(t, after, "fetched")
}

func TestTheQuotaHoldsAndOldContentsMakeRoom(t *testing.T) {
	r, random := newRig(t, false), rand.New(rand.NewPCG(1, 1))
	r.store.quota = 1 << 20
	for range 6 {
		write(t, r.project(), "a", noise(random, 200_000))
		r.push()
		r.fetch()
	}
	write(t, r.project(), "a", noise(random, 1<<20))
	if n, err := r.over(uncut, r.pushing); err == nil || !strings.Contains(err.Error(), "quota") || n > 2000 {
		t.Fatal(n, err)
	}
}

func TestAContentThatHasRottedIsSentAgain(t *testing.T) {
	r := newRig(t, false)
	write(t, r.project(), "a", "sound")
	write(t, string(r.store.blobs()), sum([]byte("sound")).hex(), "wrong")
	r.push()
	r.inBox(nil).is(t, r.pending(), "pushed")
}

func TestAnEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	r := newRig(t, false)
	write(t, r.project(), "a", "one")
	r.push()
	after := r.inBox(func(tree string) {
		st, err := fsx.Lstat(tree + "/a")
		must(t, errors.Join(err, os.WriteFile(tree+"/a", []byte("two"), 0), os.Chtimes(tree+"/a", time.Time{}, time.Unix(0, st.Mtime))))
	})
	r.fetch()
	r.pending().is(t, after, "fetched")
}
