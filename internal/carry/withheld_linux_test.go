package carry

import (
	"strings"
	"testing"

	"cordon/internal/git"
)

const innerRepository = `inner() { mkdir -p $1; (cd $1; git init -q; echo own > .gitignore; git add .; git -c user.name=a -c user.email=a@b.test commit -qm first); }
`

// Each script puts SECRET where it must stay, and PLAIN nearby where it must go.
func TestWhatIsWithheldStaysWhereverItLies(t *testing.T) {
	for name, script := range map[string]string{
		"an ignored repository":          `echo private/ > .gitignore; mkdir private; echo SECRET > private/key; inner private; echo PLAIN > private/asked`,
		"a nested repository's excludes": `inner sub; echo /mine >> sub/.git/info/exclude; echo SECRET > sub/mine; echo PLAIN > mine`,
		"an ignored folder in a tracked link's place": `ln -s x deps; git add deps; rm deps; echo deps/ > .gitignore; mkdir deps; echo SECRET > deps/key
			inner lib; git add lib; echo lib/ >> .gitignore; echo PLAIN > lib/new`,
		"a local run's copy of an ignored file": `printf 'key\nbuild/\n' > .gitignore; mkdir -p build ../upper/build; : > ../upper/.gitignore
			echo SECRET | tee key build/key ../upper/key ../upper/build/key; echo PLAIN > ../upper/build/new`,
		"beside a .git that is no repository": `echo key > .gitignore; mkdir -p a/.git b/in; echo gitdir: gone > b/.git; echo SECRET | tee a/key b/key
			echo PLAIN > b/in/key; git update-index --add --cacheinfo 100644,$(git hash-object b/in/key),b/in/key`,
		"a local run's copy of a nested configuration": `inner sub; git -C sub remote add origin https://me:SECRET@host.test/r
			mkdir -p ../upper/sub/.git; cp sub/.git/config ../upper/sub/.git; git config -f ../upper/sub/.git/config user.name PLAIN`,
		"a local run's copy of a hook": `mkdir -p .git/hooks ../upper/.git/hooks; echo SECRET | tee .git/hooks/pre-push ../upper/.git/hooks/pre-push
			echo PLAIN > ../upper/.git/hooks/pre-commit`,
		"a local run's copy of a reflog": `mkdir -p .git/logs ../upper/.git/logs; echo SECRET | tee .git/logs/HEAD .git/logs/other ../upper/.git/logs/HEAD
			echo more >> ../upper/.git/logs/HEAD; echo PLAIN > ../upper/.git/logs/other`,
	} {
		for _, send := range [][]string{nil, {"asked"}} {
			t.Run(name, func(t *testing.T) {
				r := newRig(t, true)
				r.git(innerRepository + script)
				r.cargo.Ignoring.Send = send
				r.push()
				if r.stored("SECRET") || !r.stored("PLAIN") && (send != nil || !strings.Contains(script, "asked")) {
					t.Fatal(r.inBox(nil).names())
				}
			})
		}
	}
}

func TestNoPatternReachesIntoAnIgnoredGitDirectory(t *testing.T) {
	r := newRig(t, true)
	r.git(innerRepository + "echo private/ > .gitignore; inner private; cd private; git remote add origin https://me:SECRET@host.test/r; echo PLAIN > config")
	r.cargo.Ignoring.Send = []string{"config"}
	if r.push(); r.stored("SECRET") || !r.stored("PLAIN") {
		t.Fatal(r.inBox(nil).names())
	}
	r.fetch()
	r.cargo.Ignoring.Send = []string{"private"}
	if r.push(); r.stored("SECRET") || !r.stored("host.test/r") {
		t.Fatal(r.inBox(nil).names())
	}
}

func TestASubmoduleOfALinkedWorktreeKeepsItsHooksHere(t *testing.T) {
	r := newRig(t, true)
	r.git(innerRepository + `inner ../lib; git commit -qm first --allow-empty; git worktree add -q ../linked; cd ../linked
		git -c protocol.file.allow=always submodule -q add ` + r.dir + `/lib lib; cd lib
		echo SECRET > $(git rev-parse --git-dir)/hooks/pre-push; echo PLAIN > $(git rev-parse --git-dir)/info/note`)
	repo, err := git.Discover(r.dir + "/linked")
	must(t, err)
	r.cargo.Repo, r.cargo.Layers = repo, []Layer{{Lower: repo.Top}, {Lower: repo.Common}}
	if r.push(); r.stored("SECRET") || !r.stored("PLAIN") {
		t.Fatal(list(t, r.store.dir).names())
	}
}

func TestANestedStashOfIgnoredFilesIsRefused(t *testing.T) {
	r := newRig(t, true)
	r.git(innerRepository + "inner sub; cd sub; echo SECRET > own; git -c user.name=a -c user.email=a@b.test stash -q --all")
	if _, err := r.over(uncut, r.pushing); err == nil || !strings.Contains(err.Error(), `stash holds "sub/own"`) {
		t.Fatal(err)
	}
	r.cargo.Layers[0].Hidden = []string{"sub"}
	r.push()
}
