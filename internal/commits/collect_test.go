package commits

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"cordon/internal/fsx"
	"cordon/internal/git"
	"cordon/internal/git/gittest"
)

const (
	withSubmodule = "git clone -q . ../s; git submodule -q add ../s lib/s; git commit -qm sub\n"
	cloneOfTwo    = "echo 2 > a; git commit -qam second; git config uploadpack.allowFilter true; cd ..\n"
)

// layouts are scripts for newBox.
func layouts() map[string]string {
	return map[string]string{
		"plain":             "",
		"packed":            "git gc -q",
		"split index":       "git config core.splitIndex true; git update-index --split-index",
		"worktree":          "git checkout -q --detach; git worktree add -q ../w main; cd ../w",
		"worktree of bare":  "git clone -q --bare . ../b.git; git -C ../b.git worktree add -q ../w main; cd ../w",
		"submodule":         withSubmodule + "cd lib/s",
		"separate git dir":  "git clone -q --separate-git-dir ../g . ../w; cd ../w",
		"shallow":           cloneOfTwo + "git clone -q --depth 1 file://$PWD/p w; cd w",
		"partial":           cloneOfTwo + "env -u GIT_NO_LAZY_FETCH git clone -q --filter=blob:none --sparse file://$PWD/p w; cd w; mv ../p ../gone",
		"sha256":            "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm first",
		"unborn":            "rm -rf .git a src; git init -q",
		"reftable":          "git refs migrate --ref-format=reftable || echo this git has only ref files",
		"reftable worktree": "git refs migrate --ref-format=reftable || :; git checkout -q --detach; git worktree add -q ../w main; cd ../w",
		"odd path":          `cd ..; mv p 'p: "\'; cd p*`,
	}
}

func TestCommitsComeOutOfEveryLayout(t *testing.T) {
	for name, setup := range layouts() {
		t.Run(name, func(t *testing.T) {
			b := newBox(t, setup)
			b.run(commit("x"))
			b.run(commit("y") + "echo more >> y; git stash -q")
			b.equal("work", b.summary(), "heads/main stash | y x | x y")

			b.outside(commit("h"))
			b.holds("note", b.begin(true), "the host's main has ")
			b.equal("the rebuilt box", b.inside("git stash pop -q; git log -2 --format=%s; git status -s"), "y\nx\n M y\n?? h")
		})
	}
}

func TestWhatCountsAsWork(t *testing.T) {
	for name, c := range map[string]struct{ setup, script, want string }{
		"reading":            {"", "git status; git log; git gc -q", "| |"},
		"staging":            {"", "echo 2 > a; git add a", "| |"},
		"a stash taken back": {"echo 2 > a; git stash -q", "echo 3 > a; git stash -q; git stash pop -q", "| |"},
		"another checkout":   {"git branch old", "git checkout -q old", "| |"},
		"an empty branch":    {"", "git branch x", "heads/x | |"},
		"branch and tags":    {"", "git checkout -qb f/x;" + commit("x") + "git tag -am note v1; git tag blob HEAD:a", "heads/f/x tags/v1 | x | x"},
		"packed by gc":       {"git branch old", commit("x") + "git gc -q", "heads/main | x | x"},
		"two stashes":        {"echo 2 > a; git stash -q", "echo 3 > a; git stash -q; echo > n; git stash -qu", "stash stash | |"},
		"detached":           {"git checkout -q --detach", commit("x"), "HEAD | x | x"},
		"added and removed":  {"", commit("x") + "git rm -q x; git commit -qm gone", "heads/main | gone x | x"},
		"a worktree":         {"", "git worktree add -q --detach ../t; cd ../t;" + commit("x"), "worktrees/t/HEAD | x | x"},
		"in a submodule":     {withSubmodule, "cd lib/s;" + commit("x") + "cd ../..; git commit -qam bump", "heads/main modules/lib/s:heads/main | bump x | lib/s"},
		"a broken config":    {"", commit("x") + "echo '[' > .git/config", "heads/main | x | x"},
		"no HEAD":            {"", commit("x") + "rm .git/HEAD", "heads/main | x | x"},
		"FIFOs and links":    {"", commit("x") + "mkfifo .git/packed-refs .git/refs/heads/f; ln -s / .git/refs/heads/l; ln -s / .git/modules", "heads/main | x | x"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t, c.setup)
			b.run(c.script)
			b.equal("work", b.summary(), c.want)
			b.run(":")
			b.equal("work after another run", b.summary(), c.want)
		})
	}
}

func TestARunWithoutCommitsStartsNoProcess(t *testing.T) {
	b := newBox(t, "")
	b.run(commit("x"))
	b.begin(true)
	b.inside("echo 2 > a; git add a")
	t.Setenv("PATH", "")
	before := b.sandboxes
	b.must(b.End(b.sandbox))
	if b.begin(true); b.sandboxes != before || b.summary() != "heads/main | x | x" {
		t.Errorf("%d sandboxes, and %s", b.sandboxes-before, b.summary())
	}
}

func TestTheBoxFollowsTheHost(t *testing.T) {
	const look = "git branch --show-current; git log -1 --format=%s; git status -s"
	for _, filesPending := range []bool{false, true} {
		b := newBox(t, "")
		b.run("touch a; git status; git gc -q")
		b.outside("git checkout -qb other;" + commit("h") + "git gc -q")
		if note := b.begin(filesPending); strings.HasPrefix(note, "the host has switched from main to other") != filesPending {
			t.Errorf("files pending %v: note %q", filesPending, note)
		}
		b.equal("inside", b.inside(look), "other\nh")
	}
}

func TestTheHostMovesDuringARun(t *testing.T) {
	b := newBox(t, "git checkout -qb old;"+commit("o")+"git checkout -q main; echo 2 > a; git stash -q")
	b.begin(false)
	b.inside("git pack-refs --all; echo 3 > a; git stash -q")
	b.outside("git branch -D old; git stash drop; git commit -q --amend -m amended")
	b.must(b.End(b.sandbox))
	b.equal("work", b.summary(), "stash | |")
	b.holds("moved", b.work().Moved, "main has moved from")
	b.equal("inside", b.run("git log --format=%s; git stash list | wc -l; git branch"), "amended\n1\n* main")
}

func TestSweptEditsAreNamed(t *testing.T) {
	b := newBox(t, "echo mine > a; echo mine > untracked; echo mine > left")
	b.run("echo 2 > src/b; git add untracked; git commit -qam all")
	b.outside("git checkout -q a; echo later > src/b")
	b.run(commit("x"))
	b.equal("swept", strings.Join(b.work().Swept, " "), "a untracked")
}

func TestARebaseLeftHalfDone(t *testing.T) {
	b := newBox(t, "")
	b.run("git checkout -qb f; echo f > a; git commit -qam f; git checkout -q main; echo m > a; git commit -qam m; git rebase main f || :")
	b.equal("unfinished", b.work().Unfinished, "rebase")
	b.holds("work", b.summary(), "HEAD heads/f heads/main |")
	b.outside(commit("h"))
	b.equal("finishing", b.run("git add a; GIT_EDITOR=true git rebase --continue >&2; git log --format=%s"), "f\nm\nfirst")
	b.equal("work", b.work().Unfinished+b.summary(), "heads/f heads/main | f m | a")
}

func TestCommitsOutliveAWreckedGitDirectory(t *testing.T) {
	for name, c := range map[string]struct{ script, refs string }{
		"removed":    {"rm -rf .git", "heads/main stash |"},
		"a link":     {"rm -rf .git; ln -s ~ .git", "heads/main stash |"},
		"no objects": {"rm -rf .git/objects", "heads/main stash |"},
		"no refs":    {"rm -rf .git/refs .git/logs", "heads/main stash |"},
		"made anew":  {"rm -rf .git; git init -q; git add .; git commit -qm anew", "heads/main heads/earlier-"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t, "")
			b.run(commit("x") + "echo 2 > a; git stash -q")
			b.run(c.script)
			b.holds("work", b.summary(), c.refs)
			b.equal("the next run", b.run("git fsck >&2; git log --branches --format=%s --grep '^x$'; git stash list | wc -l; git status -s"), "x\n1")
			b.holds("work", b.summary(), " x ")
		})
	}
}

func TestBadObjectsStayInTheBox(t *testing.T) {
	const commitTree = "git update-ref refs/heads/bad $(git commit-tree -m bad $tree)"
	for want, script := range map[string]string{
		"hasDotgit":    `tree=$(printf '100644 blob %s\t.GIT\n' $(git rev-parse HEAD:a) | git mktree);` + commitTree,
		"hasDotdot":    `tree=$(printf '100644 blob %s\t..\n' $(git rev-parse HEAD:a) | git mktree);` + commitTree,
		"is missing":   "echo " + strings.Repeat("1", 40) + " > .git/refs/heads/bad",
		"no submodule": "mkdir .git/modules; git init -q --separate-git-dir .git/modules/bad ../n; cd ../n;" + commit("n"),
	} {
		t.Run(want, func(t *testing.T) {
			b := newBox(t, "")
			b.begin(false)
			b.inside(commit("x") + script)
			if err := b.End(b.sandbox); err == nil || !strings.Contains(err.Error(), want) || b.work().Empty() {
				t.Fatalf("got %v and %+v", err, b.work())
			}
			if packs := filesIn(b.quarantine(project).objects+"/pack", "", ""); strings.HasPrefix(want, "has") && len(packs) > 0 {
				t.Errorf("kept %v", packs)
			}
			b.begin(false)
			b.run("rm -rf .git/refs/heads/bad .git/modules")
			b.equal("once mended", b.summary(), "heads/main | x | x")
		})
	}
}

func TestAKilledRunLosesNothing(t *testing.T) {
	b := newBox(t, "")
	b.begin(false)
	b.inside(commit("x"))
	b.holds("work", b.summary(), "problem:")
	b.outside("git checkout -qb other")
	b.holds("note", b.begin(false), "switched from main to other")
	b.equal("the next run", b.run("git branch --show-current; git status -s"), "main")
	b.equal("work", b.summary(), "heads/main | x | x")
}

func TestStoredFormats(t *testing.T) {
	b := newBox(t, "")
	b.must(os.CopyFS(b.Dir, os.DirFS("testdata/v1")))
	b.equal("work", b.summary(), "heads/main stash | Add x | a x\xff")
	b.equal("swept", strings.Join(b.work().Swept, " "), "a")
	for file, script := range map[string]string{"work.jsonl": `s/"version":1/"version":2/`, "base": "s/^1/2/"} {
		b.must(fsx.RemoveAll(b.Dir))
		b.must(os.CopyFS(b.Dir, os.DirFS("testdata/v1")))
		b.outside("sed -i '" + script + "' " + b.Dir + "/" + file)
		if _, err := b.Begin(false); err == nil || !strings.Contains(err.Error(), "version 2") {
			t.Errorf("a newer %s: %v", file, err)
		}
	}
}

func FuzzRefs(f *testing.F) {
	f.Add("# pack-refs\n" + strings.Repeat("a", 40) + " refs/heads/x\n^" + strings.Repeat("b", 40))
	f.Fuzz(func(t *testing.T, text string) {
		for name, id := range parseRefs(text) {
			if !strings.HasPrefix(name, "refs/") || strings.Contains(name, "..") || strings.ContainsAny(name+id, " \n\x00") {
				t.Errorf("accepted %q %q", id, name)
			}
		}
	})
}

func TestStoredIntent(t *testing.T) {
	in, err := Open(Config{Dir: "testdata/v1"}).readIntent(doneDir)
	if err != nil || in.Move.name() != "main" || in.Updates[0].Ref != "refs/cordon/default" || !in.Clears || in.applied[0] != "x\xff" {
		t.Errorf("got %+v, %v", in, err)
	}
}

// BenchmarkQuietRun is what the store adds to a run that leaves git alone.
func BenchmarkQuietRun(b *testing.B) {
	root := gittest.Home(b)
	repo, _ := git.Discover(gittest.Sh(b, root, gittest.Init+"pwd"))
	s := Open(Config{Dir: root + "/store", Repo: repo, Layer: root + "/.git"})
	for b.Loop() {
		if _, err := s.Begin(false); errors.Join(err, s.End(nil)) != nil {
			b.Fatal(err)
		}
	}
}

func TestACherryPickOrRevertLeftHalfDone(t *testing.T) {
	const diverge = "git checkout -qb f; echo f > a; git commit -qam f; git checkout -q main; echo m > a; git commit -qam m\n"
	for layout, setup := range map[string]string{"files": "", "reftable": layouts()["reftable"]} {
		for _, op := range []string{"cherry-pick", "revert"} {
			t.Run(layout+" "+op, func(t *testing.T) {
				b := newBox(t, diverge+setup)
				b.run("git " + op + " f || :")
				b.equal("the box", b.work().Unfinished+b.hostBusy(), op)
				b.must(b.clear())
				b.outside("git " + op + " f || :")
				b.run("git branch x")
				b.equal("the host", b.hostBusy()+b.work().Unfinished, op)
			})
		}
	}
}

func TestALongComplaintKeepsItsStart(t *testing.T) {
	talk := func(_ []string, _ io.Reader, _, stderr io.Writer) error {
		if _, err := io.WriteString(stderr, "the cause"+strings.Repeat(".", 5000)); err != nil {
			t.Errorf("git would have been cut off: %v", err)
		}
		return errors.New("failed")
	}
	if err := inSandbox(talk, "", "", io.Discard, 0); err == nil || !strings.Contains(err.Error(), "the cause") || len(err.Error()) > 3000 {
		t.Errorf("got %.100v", err)
	}
}
