package change_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"cordon/internal/change"
	"cordon/internal/change/changetest"
	"cordon/internal/fsx"
	"cordon/internal/sys"
	"cordon/internal/sys/unix"
	"cordon/internal/testenv"
)

func TestHeld(t *testing.T) {
	extra := []string{"deploy/*.sh", "/Makefile"}
	for _, path := range []string{
		".envrc", "a/b/.envrc", ".VSCode/tasks.json", ".github/workflows/ci.yml", "sub/.git/hooks/x", "cordon.toml",
		".mcp.json", ".claude/settings.json", "x.code-workspace", ".envrc. ", ".env\u200crc", ".vſcode/x", "deploy/A.SH", "makefile",
	} {
		if change.Held(path, extra) == "" {
			t.Errorf("%q is not held", path)
		}
	}
	for _, path := range []string{"main.go", ".gitignore", ".github/README.md", ".github", "envrc", "a/Makefile", ".cargo/audit.toml"} {
		if reason := change.Held(path, extra); reason != "" {
			t.Errorf("%q is held: %s", path, reason)
		}
	}
}

func TestHeldPathsComeOnlyWhenNamed(t *testing.T) {
	b := newBox(t, "mkdir old; touch old/.envrc old/x")
	b.run("mkdir -p src/.vscode; touch src/a src/.envrc src/.vscode/tasks.json; rm -r old; touch old")
	const held = "A old?, D old/.envrc?, A src/.envrc?, A src/.vscode/tasks.json?"
	b.apply()
	b.expect(held)
	b.apply(".", "src")
	b.expect(held)
	b.equal(b.host("find . -type f | sort | xargs"), "./old/.envrc ./src/a\n")
	b.apply("src/.envrc", "src/.vscode")
	b.expect("A old?, D old/.envrc?")
	b.apply("old")
	b.expectFollows()
}

func TestWhatElseIsHeld(t *testing.T) {
	for script, want := range map[string]string{
		"ln -s ../f d/l":                            "A d/l",
		"ln -s $PWD/f l":                            "A l",
		"ln -s l l":                                 "A l",
		"ln -s ../../f d/l":                         "A d/l?",
		"ln -s /nowhere l":                          "A l?",
		"ln -s ${PWD}x l":                           "A l?",
		"ln -s out/x l":                             "A l?",
		"ln -s . a; ln -s a/.. b":                   "A a, A b?",
		"ln -s out/x l; ln -sfT d out":              "A l?, M out",
		"ln -s .git/hooks l":                        "A l?",
		"ln -s d .github":                           "A .github?",
		"echo 1 >d/env":                             "M d/env?",
		"mkdir -p r/objects; touch r/HEAD r/config": "A r/HEAD?, A r/config?, A r/objects",
	} {
		t.Run(script, func(t *testing.T) {
			if fsx.Portable && strings.Contains(script, "$PWD") {
				want += "?" // the copy is not at the project's path
			}
			b := newBox(t, "mkdir d; touch f d/env; ln -s /nowhere out; ln -s d/env .envrc")
			b.run(script)
			b.expect(want)
		})
	}
}

func TestHooksAreHeldWhereverGitFindsThem(t *testing.T) {
	b := newBox(t, "git init -q; git config core.hooksPath tools/hooks; mkdir -p .git/hooks; ln -s ../../check .git/hooks/pre-push")
	b.run("mkdir -p tools/hooks; touch check tools/hooks/pre-commit tools/other")
	b.expect("A check?, A tools/hooks/pre-commit?, A tools/other")
}

func TestWhatIsNeverApplied(t *testing.T) {
	b := newBox(t, "git init -q --separate-git-dir=store")
	before := b.tree()
	b.run(`mkdir .GIT sub 'git~1' .git. deep; touch .GIT/config sub/.Git 'git~1/x' .git./x store/hooks/x; mkfifo pipe
cd deep; for i in 1 2 3 4 5; do mkdir -p $(seq -s/ 50); cd $(seq -s/ 50); done; touch x`)
	set := b.changes(change.Options{})
	defer set.Close()
	want := 7
	if fsx.Portable {
		want-- // a copy does not carry the FIFO over
	}
	if len(set.Changes) != want {
		t.Fatal(describe(set))
	}
	pending := describe(set)
	for _, c := range set.Changes {
		if err := commit(b.Apply(change.Options{Paths: []string{c.Path}})); !c.Refused || err == nil {
			t.Errorf("%s was not refused", c.Path)
		}
	}
	b.apply()
	b.apply(".GIT")
	b.expectTree("after apply", before)
	b.discard()
	b.expectFollows()
	b.undo()
	b.expect(pending)
}

func TestLinksAreNeverFollowed(t *testing.T) {
	outside := scratch(t)
	b := newBox(t, "echo 1 >"+outside+"/f; ln -s "+outside+" d; ln -s "+outside+"/f l; mkdir e; echo 1 >e/f")
	want := changetest.Read(t, outside)
	b.run("rm -r d l e; mkdir d; echo 2 | tee d/f l; ln -s " + outside + " e; ln -s " + outside + "/f .gitignore")
	b.expect("A .gitignore?, D d, A d/f, A e?, D e/f, M l")
	b.apply("d", "e", "l")
	b.equal(b.host("cat d/f l; readlink e"), "2\n2\n"+outside+"\n")
	b.undo()
	changetest.Expect(t, "outside the project", outside, want)
}

func TestSetIDBitsAreDropped(t *testing.T) {
	b := newBox(t, "touch old")
	b.run("mkdir d; echo 1 >d/f; chmod 6755 d/f d; chmod u+s old")
	b.expect("A d/f")
	b.apply()
	b.equal(b.host("stat -c %a d d/f old"), "755\n755\n644\n")
}

func TestAHugeSparseFileStaysSparse(t *testing.T) {
	b := newBox(t, "")
	b.run("truncate -s 1T f; echo end >>f")
	set := b.changes(change.Options{})
	defer set.Close()
	_, err := set.Digest()
	b.must(err)
	if patch := b.patch(); !strings.Contains(patch, "Binary files /dev/null and b/f differ") {
		t.Error(patch)
	}
	b.apply()
	b.equal(b.host(`tail -c 4 f; stat -c %s f; test $(du -k f | cut -f1) -lt 1000`), "end\n1099511627780\n")
}

func TestReadOnlyDirectoriesOnTheHost(t *testing.T) {
	b := newBox(t, "mkdir -p d/e; touch d/e/x; chmod 555 d/e d")
	before := b.tree()
	view := b.run("touch d/new; rm d/e/x;" + listing)
	b.expect("D d/e/x, A d/new")
	b.apply()
	b.equal(b.host(listing), view)
	b.undo()
	b.expectTree("after undo", before)
	b.equal(b.run(listing), view)
}

func TestRootGivesFilesTheirOwners(t *testing.T) {
	b := newBox(t, "mkdir d; touch d/old")
	b.run("echo 1 >d/old; mkdir d/e; touch d/e/new")
	dirOwner, fileOwner := uint32(os.Geteuid()), uint32(os.Geteuid())
	if dirOwner == 0 {
		dirOwner, fileOwner = 1000, 1001
		b.must(errors.Join(os.Chown(b.cfg.Project+"/d", 1000, 1000), os.Chown(b.cfg.Project+"/d/old", 1001, 1001)))
	}
	b.apply()
	for path, want := range map[string]uint32{"d/old": fileOwner, "d/e": dirOwner, "d/e/new": dirOwner} {
		if st, err := fsx.Lstat(b.cfg.Project + "/" + path); err != nil || st.UID != want {
			t.Errorf("%s belongs to %d, want %d (%v)", path, st.UID, want, err)
		}
	}
}

func TestAFullDiskChangesNothing(t *testing.T) {
	for _, full := range []string{"project", "store"} {
		t.Run(full, func(t *testing.T) {
			b := newBox(t, "echo 1 >a; yes | head -c 300000 >z")
			b.run("echo 2 >a; mkdir d; touch d/x; yes 2 | head -c 300000 >z")
			small, _ := testenv.Mount(t, "tmpfs", "size=1m")
			moved := &b.cfg.Project
			if full == "store" {
				moved = &b.cfg.Dir
			}
			b.must(os.CopyFS(small+"/x", os.DirFS(*moved)))
			*moved = small + "/x"
			b = boxAt(t, b.cfg.Project, b.cfg.Dir, "")
			space, err := sys.SpaceAt(small)
			b.must(err)
			b.must(os.WriteFile(small+"/filler", make([]byte, space.FreeBytes-100_000), 0o600))

			before := b.tree()
			if err := commit(b.Apply(change.Options{})); !errors.Is(err, unix.ENOSPC) {
				t.Fatalf("apply: %v", err)
			}
			b.expectTree("with the disk full", before)
			b.expect("M a, A d/x, M z")
			b.must(os.Remove(small + "/filler"))
			b.apply()
			b.equal(b.host("cat a d/x; head -1 z"), "2\n2\n")
		})
	}
}

func TestDigest(t *testing.T) {
	b := newBox(t, "echo 1 >f")
	digest := func(opts change.Options, extra ...[]byte) string {
		set := b.changes(opts)
		defer set.Close()
		d, err := set.Digest(extra...)
		b.must(err)
		return d
	}
	seen := map[string]string{digest(change.Options{}): "nothing"}
	for _, script := range []string{
		"echo 2 >f", "echo 3 >f", "chmod 600 f", "rm f", "mkdir d; printf x >d/a", "chmod 777 d", "ln -sf x d/a", "mv d/a d/b",
	} {
		b.run(script)
		d := digest(change.Options{})
		if seen[d] != "" {
			t.Errorf("%q and %q have one digest", script, seen[d])
		}
		seen[d] = script
	}
	all, part := digest(change.Options{}), change.Options{Paths: []string{"f"}}
	b.run("touch -h d/b")
	plan, err := b.Apply(part)
	b.must(err)
	defer plan.Close()
	for d, want := range map[string]bool{all: true, digest(part): true, digest(part, []byte("x")): false, digest(change.Options{Paths: []string{"d"}}): false} {
		if got, err := plan.Matches(d); got != want || err != nil {
			t.Errorf("Matches(%s) = %v, %v", d, got, err)
		}
	}
}
