package git

import (
	"os"
	"strings"
	"testing"

	"cordon/internal/fault"
	"cordon/internal/git/gittest"
)

var sh = gittest.Sh

func discover(t testing.TB, dir string) *Repo {
	t.Helper()
	r, err := Discover(dir)
	if err != nil || r == nil {
		t.Fatalf("Discover(%s) = %v, %v", dir, r, err)
	}
	return r
}

func TestDiscoverAgreesWithGit(t *testing.T) {
	for name, c := range map[string]struct{ script, cwd string }{
		"plain":             {"", "p"},
		"subdirectory":      {"", "p/src"},
		"through a link":    {"ln -s p/src ../l", "l"},
		"empty .git passed": {"mkdir src/.git", "p/src"},
		"worktree":          {"git worktree add -q ../w", "w/src"},
		"worktree inside":   {"git worktree add -q trees/w", "p/trees/w"},
		"worktree of bare":  {"git clone -q --bare . ../b.git; git -C ../b.git worktree add -q ../w", "w"},
		"worktree in bare":  {"git clone -q --bare . ../b.git; git -C ../b.git worktree add -q w", "b.git/w"},
		"relative worktree": {`git worktree add -q ../w; printf 'gitdir: ../p/.git/worktrees/w\r\n' > ../w/.git
			echo ../../../../w/.git > .git/worktrees/w/gitdir`, "w"},
		"submodule":        {"git clone -q . ../s; git submodule -q add ../s lib/s", "p/lib/s/src"},
		"separate git dir": {"git clone -q --separate-git-dir ../g . ../w", "w"},
		"separate and new": {"git init -q --separate-git-dir ../g ../w", "w"},
		"link in the tree": {"mv .git .store; ln -s .store .git", "p"},
		"link, named back": {`mv .git ../g; ln -s ../g .git; git config core.worktree "$PWD"`, "p"},
	} {
		t.Run(name, func(t *testing.T) {
			root := gittest.Home(t)
			sh(t, root, gittest.Init+c.script)
			r := discover(t, root+"/"+c.cwd)
			want := sh(t, root+"/"+c.cwd, "git rev-parse --path-format=absolute --show-toplevel --git-dir --git-common-dir")
			if got := r.Top + "\n" + r.Dir + "\n" + r.Common; got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}

func TestDiscoverRefusesWhatIsNotItsOwn(t *testing.T) {
	for name, script := range map[string]string{
		"file to a sibling":       "echo 'gitdir: ../p/.git' > .git",
		"link to a sibling":       "ln -s ../p/.git .git",
		"a sibling's worktree":    "git -C ../p worktree add -q ../w; cp ../w/.git .",
		"commondir":               "mkdir .git; cp ../p/.git/HEAD .git; echo ../../p/.git > .git/commondir; echo $PWD/.git > .git/gitdir",
		"commondir from beside":   "mkdir ../g; cp ../p/.git/HEAD ../g; echo ../p/.git > ../g/commondir; echo $PWD/.git > ../g/gitdir; echo 'gitdir: ../g' > .git",
		"a bare repository":       "git clone -q --bare ../p ../b; echo 'gitdir: ../b' > .git",
		"a sibling's submodule":   "git clone -q ../p ../s; git -C ../p submodule -q add ../s s; echo 'gitdir: ../p/.git/modules/s' > .git",
		"a separate git dir":      "git clone -q --separate-git-dir ../g ../p ../w; cp -a ../w/.git ../w/a .; ln -s ../w/src src",
		"the folder above":        `git init -q --bare ..; git -C .. config core.worktree "$PWD"; echo 'gitdir: ..' > .git`,
		"a folder without git":    "echo 'gitdir: ../p/src' > .git",
		"a folder that is absent": "echo 'gitdir: ../gone' > .git",
		"a FIFO":                  "mkfifo .git",
		"a FIFO as commondir":     "git init -q; mkfifo .git/commondir",
		"a huge file":             "truncate -s 1G .git",
	} {
		t.Run(name, func(t *testing.T) {
			root := gittest.Home(t)
			sh(t, root, gittest.Init+"mkdir ../h; cd ../h\n"+script)
			if r, err := Discover(root + "/h"); err == nil || !strings.Contains(err.Error(), root+"/h") {
				t.Errorf("got %v, %v; want an error that names the folder", r, err)
			}
		})
	}
}

func TestTheHintForASeparateGitDirWorks(t *testing.T) {
	root := gittest.Home(t)
	sh(t, root, gittest.Init+"git clone -q --separate-git-dir ../g . ../w; cp -a ../w ../moved")
	_, err := Discover(root + "/moved")
	_, command, ok := strings.Cut(fault.HintOf(err), "with: ")
	if !ok {
		t.Fatalf("no command in the hint of %v", err)
	}
	sh(t, root+"/moved/src", command)
	discover(t, root+"/moved")
}

func TestDiscoverOutsideGit(t *testing.T) {
	root := gittest.Home(t)
	sh(t, root, gittest.Init)
	t.Setenv("GIT_CEILING_DIRECTORIES", root+"/p")
	for _, dir := range []string{root, root + "/p/src"} {
		if r, err := Discover(dir); r != nil || err != nil {
			t.Errorf("Discover(%s) = %v, %v", dir, r, err)
		}
	}
}

func TestAStrangersRepository(t *testing.T) {
	const me, other = 1000, 1001
	for name, c := range map[string]struct {
		user, cwd, top, dotGit int
		want                   bool
	}{
		"my own":                     {me, me, me, me, true},
		"planted in /tmp":            {me, me, 0, other, false},
		"planted in /tmp, for root":  {0, 0, 0, other, false},
		"above my folder":            {me, me, other, other, false},
		"entered on purpose":         {me, other, other, other, true},
		"root in a user's work tree": {0, 0, me, me, true},
	} {
		if got := adoptable(c.user, c.cwd, c.top, c.dotGit); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
	root := gittest.Home(t)
	sh(t, root, gittest.Init)
	if os.Geteuid() == 0 {
		sh(t, root, "chown -R 1001 p/.git")
		if r, err := Discover(root + "/p/src"); r != nil || err != nil {
			t.Errorf("adopted %v, %v", r, err)
		}
	}
	sh(t, root, "git config --global safe.directory "+root+"/p")
	if discover(t, root+"/p/src"); listedSafe(root) {
		t.Error("safe.directory covers a folder that it does not name")
	}
}

func TestHead(t *testing.T) {
	for name, script := range map[string]string{
		"branch":   "",
		"packed":   "git branch x/main; git pack-refs --all",
		"stale":    "git pack-refs --all; git commit -q --allow-empty -m second",
		"detached": "git checkout -q --detach",
		"unborn":   "git checkout -q --orphan new",
		"symref":   "git symbolic-ref refs/heads/alias refs/heads/main; git symbolic-ref HEAD refs/heads/alias",
		"link":     "ln -sf refs/heads/main .git/HEAD",
		"sha256":   "rm -rf .git; git init -q --object-format=sha256; git commit -q --allow-empty -m first",
		"worktree": "cd ..; mv p m; git -C m worktree add -q ../p",
	} {
		t.Run(name, func(t *testing.T) {
			root := gittest.Home(t)
			sh(t, root, gittest.Init+script)
			r := discover(t, root+"/p")
			want := Head{sh(t, r.Top, "git symbolic-ref -q HEAD || :"), sh(t, r.Top, "git rev-parse -q --verify HEAD || :")}
			for _, read := range []func() (Head, error){r.Head, r.headFromGit} {
				if got, err := read(); got != want || err != nil {
					t.Errorf("got %v, %v; want %v", got, err, want)
				}
			}
		})
	}
}

func TestHeadRefusesNonsense(t *testing.T) {
	root := gittest.Home(t)
	sh(t, root, gittest.Init+"git rev-parse HEAD > ../outside; echo 'ref: refs/loop' > .git/refs/loop")
	r := discover(t, root+"/p")
	for _, script := range []string{"echo 'ref: refs/../../../outside' >", "echo 'ref: refs/loop' >", "echo junk >", ": >", "mkfifo"} {
		sh(t, r.Dir, "rm HEAD; "+script+" HEAD")
		if head, err := r.Head(); err == nil {
			t.Errorf("%s: got %v", script, head)
		}
	}
}

// BenchmarkStart is all that this package adds to the start of a run.
func BenchmarkStart(b *testing.B) {
	root := gittest.Home(b)
	sh(b, root, gittest.Init+"git remote add origin https://example.test/p.git")
	for b.Loop() {
		r := discover(b, root+"/p/src")
		_, headErr := r.Head()
		_, err := r.Scrubbed()
		if BoxConfig(r, os.Getenv("HOME"), os.Getenv, "/x"); err != nil || headErr != nil {
			b.Fatal(err, headErr)
		}
	}
}
