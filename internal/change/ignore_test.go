package change_test

import (
	"errors"
	"os"
	"testing"

	"cordon/internal/change"
)

var withIgnored = change.Options{Ignored: true}

func TestIgnoredOutputStaysInTheBox(t *testing.T) {
	b := newBox(t, `printf 'out/\n*.log\n' >.gitignore; mkdir out; echo 1 >out/kept; git init -q; git add -f out/kept`+commitAll+
		"; echo local >>.git/info/exclude")
	b.run("mkdir -p sub/out; touch out/new sub/out/x a.log local; echo 2 >out/kept; echo '!b.log' >sub/.gitignore; touch sub/b.log .git/x")
	b.expect("M out/kept, A sub/.gitignore, A sub/b.log")
	b.apply()
	b.expect("")
	b.equal(b.host("ls out sub; ls .git/x 2>&-; true"), "out:\nkept\n\nsub:\nb.log\n")
	b.equal(b.run("ls a.log out/new sub/out/x .git/x | wc -l"), "4\n")
	b.equal(b.pending(withIgnored), "A a.log, A local, A out/new, A sub/out/x")
	b.must(commit(b.Apply(withIgnored)))
	b.equal(b.host("ls a.log local out/new sub/out/x | wc -l"), "4\n")
	b.expectFollows()
	if _, err := os.Stat(b.Upper() + "/.git/x"); err != nil {
		t.Errorf("the box's git directory was touched: %v", err)
	}
}

func TestASubmoduleHasItsOwnIgnoreRules(t *testing.T) {
	b := newBox(t, "echo '*.lock' >.gitignore; mkdir sub; touch sub/.git sub/a.lock")
	b.run("echo 1 | tee a.lock sub/a.lock")
	b.expect("M sub/a.lock")
}

func TestADeletedDirectorySparesWhatWasIgnoredInIt(t *testing.T) {
	for _, again := range []string{"", "; mkdir -p d/cache; touch d/cache/new"} {
		b := newBox(t, "echo cache >.gitignore; echo .env >>.gitignore; mkdir -p d/cache; touch d/a d/.env d/cache/old")
		view := b.run("rm -r d" + again + ";" + listing)
		b.equal(b.run(listing), view)
		b.expect("D d/a")
		b.apply()
		b.equal(b.host("find d -type f | sort"), "d/.env\nd/cache/old\n")
		b.undo()
		b.must(commit(b.Apply(withIgnored)))
		b.equal(b.host(listing), view)
	}
}

func TestIgnoredFilesKeepTheUsersEditsToo(t *testing.T) {
	b := newBox(t, "printf 'out\\n.env\\n' >.gitignore; mkdir out; echo 1 | tee out/f .env")
	b.run("echo 2 >out/f; mkdir out/locked; touch out/locked/x; chmod 0 out/locked")
	b.host("echo host | tee out/f .env")
	b.run("sed -i s/2/3/ out/f; echo box >>.env")
	if err := commit(b.Apply(withIgnored)); !errors.Is(err, change.ErrConflict) {
		t.Fatalf("apply: %v", err)
	}
	b.equal(b.pending(withIgnored), "M .env, M out/f!, A out/locked/x")
	b.host("echo >.gitignore")
	b.run("true")
	b.expect("M .env, M out/f!, A out/locked/x")
}

func TestAPathThatBecomesIgnoredKeepsItsBase(t *testing.T) {
	b := newBox(t, "mkdir d; cd d;"+tenLines)
	b.run("cd d;" + editTop)
	b.run("echo d >.gitignore")
	b.expect("A .gitignore")
	b.host("cd d;" + editEnd)
	b.discard(".gitignore")
	b.expect("M d/f~")
}

func TestDiscardingEverythingLeavesNothingPending(t *testing.T) {
	b := newBox(t, "printf 'cache\\n*.log\\n' >.gitignore")
	b.run("printf 'cache\\nout\\n' >.gitignore; mkdir cache out; touch cache/x out/x a.log")
	b.discard()
	b.equal(b.pending(withIgnored), "A cache/x")
	b.undo()
	b.expect("M .gitignore, A a.log")
	b.equal(b.run("ls out"), "x\n")
}

func TestVeryManyIgnoredFiles(t *testing.T) {
	b := newBox(t, "echo '*.o' >.gitignore; echo 1 | tee y.o z.o")
	b.run("seq -f %g.o 1200 | xargs touch; echo 2 | tee y.o z.o")
	b.host("echo host >z.o")
	b.run("true")
	b.expect("")
	b.equal(b.pending(change.Options{Ignored: true, Paths: []string{"999.o", "y.o", "z.o"}}), "A 999.o, M y.o, M z.o!")
}

func TestHiddenPathsNeverBecomeChanges(t *testing.T) {
	b := newBox(t, "echo .env >.gitignore; mkdir d keys; touch d/a d/secret keys/k .env token")
	b.run("echo earlier >token")
	b.hidden = []string{"d/secret", "keys", ".env", "absent", "token"}
	b.run("rm -r d keys/k .env; touch absent keys/new")
	b.equal(b.pending(withIgnored), "D d/a, M token")
	b.hidden = nil
	b.run("true")
	b.must(commit(b.Apply(withIgnored)))
	b.equal(b.host("find . -type f | sort | xargs"), "./.env ./.gitignore ./d/secret ./keys/k ./token\n")
}
