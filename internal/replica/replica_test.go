package replica

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/git/gittest"
	"cordon/internal/sys/unix"
)

func TestSecondSyncCopiesOnlyWhatChanged(t *testing.T) {
	r := newRig(t, `mkdir d; echo 1 > a; echo 1 > d/b; echo 1 > d/c; ln -s a l; mkfifo pipe
		chmod 4751 a; chmod 555 d; touch -h -d 2001-01-01 a d l`)
	r.settle()
	const stats = `stat -c '%n %Y' a d l`
	if got := r.run(stats + "; test ! -e pipe; stat -c %a a d"); got != r.sh(r.Lower, stats)+"751\n555\n" || r.copied != 4 {
		t.Fatalf("copied %d:\n%s", r.copied, got)
	}
	if r.run("true"); r.copied != 0 {
		t.Fatalf("copied %d with nothing changed", r.copied)
	}
	r.sh(r.Lower, "echo 2 > a; touch -d 2001-01-01 a; chmod u+w d; rm d/c; echo 3 > new")
	if got := r.run("cat a new; ls d"); got != "2\n3\nb\n" || r.copied != 2 {
		t.Fatalf("copied %d:\n%s", r.copied, got)
	}
	r.wantUpper("")
}

func TestEditsOfTheUpperBetweenRunsAreFollowed(t *testing.T) {
	r := newRig(t, "echo 1 > a; echo 1 > b; echo 1 > c")
	r.run("echo 2 > a; rm b; echo 2 > c; echo 2 > new")
	r.wantUpper("a=2 b c=2 new=2")
	// Discard three, as if for undo, and apply one by moving it.
	r.sh(r.Upper, "mv a ../kept; rm b new; mv c ../lower/c")
	if got := r.run("cat a b c; ls; echo 3 > a; echo 3 > c"); got != "1\n1\n2\na\nb\nc\n" {
		t.Fatal(got)
	}
	if got := r.sh(r.Lower, "cat ../kept c"); got != "2\n2\n" {
		t.Fatalf("the box wrote through a hard link: %q", got)
	}
}

func TestHostsEditsDuringARunAreNotTheBoxs(t *testing.T) {
	r := newRig(t, "mkdir d; echo 1 > d/a; echo 1 > d/b")
	tree := r.sync()
	r.sh(r.Lower, "echo 2 > d/a; rm d/b; echo 2 > d/c")
	r.sh(tree, "echo box > d/new")
	r.must(Harvest(r.Config))
	r.wantUpper("d/new=box")
}

func TestForgedTimesHideNothing(t *testing.T) {
	r := newRig(t, "")
	for i := range 20 {
		r.must(os.WriteFile(r.Lower+"/a", fmt.Appendf(nil, "%02d", i), 0o644))
		file := r.sync() + "/a"
		info, err := os.Stat(file)
		r.must(errors.Join(err, os.WriteFile(file, []byte("xx"), 0o644), os.Chtimes(file, info.ModTime(), info.ModTime())))
		r.must(Harvest(r.Config))
		r.wantUpper("a=xx")
		r.must(os.Remove(r.Upper + "/a"))
	}
}

func TestKilledRunIsHarvestedByTheNextCommand(t *testing.T) {
	r := newRig(t, "echo 1 > a; echo secret > .env")
	r.Hidden = []string{".env"}
	r.sh(r.sync(), "echo 2 > a; echo x > .env")
	r.Hidden = nil
	if got := r.run("cat a .env"); got != "2\nsecret\n" {
		t.Fatal(got)
	}
	r.wantUpper("a=2")
}

func TestHiddenAndReplaced(t *testing.T) {
	r := newRig(t, "mkdir -p d/keys .git; for f in d/.env d/keys/id .git/config; do echo secret > $f; done; echo 1 > d/a")
	r.run("true") // a copy made before they were hidden must go
	r.Hidden = []string{"d/.env", "d/keys/", "absent"}
	for _, config := range []string{"clean", "cleaner"} {
		r.Replace = map[string][]byte{".git/config": []byte(config)}
		if got := r.run("! grep -r secret .; test -f d/.env; test -d d/keys; test ! -e absent; cat .git/config"); got != config {
			t.Fatal(got)
		}
	}
	if r.wantUpper(""); r.skipped != nil {
		t.Fatalf("skipped %q", r.skipped)
	}
	r.run("echo x | tee absent d/.env d/keys/new")
	if r.wantUpper(""); !slices.Equal(r.skipped, []string{"absent", "d/.env", "d/keys"}) {
		t.Fatalf("skipped %q", r.skipped)
	}
	r.run("echo x > absent; rm -r d")
	r.wantUpper("d/a")
}

func TestUnreadableFilesAreNotDeletions(t *testing.T) {
	dropFileCapabilities(t)
	r := newRig(t, "mkdir -p d/closed d/blind; echo 1 | tee d/a d/locked d/closed/x d/blind/y; chmod 0 d/locked d/closed; chmod 400 d/blind")
	r.run("chmod -R u+rwX d/locked d/closed")
	if !slices.Equal(r.skipped, []string{"d/blind", "d/closed", "d/locked"}) {
		t.Fatalf("skipped %q", r.skipped)
	}
	r.wantUpper("")
	r.run("chmod -R u+rwX d; rm -r d")
	r.wantUpper("d/a")
}

func TestWhatABoxLeavesIsInert(t *testing.T) {
	dropFileCapabilities(t)
	r := newRig(t, "mkdir d e ../outside; echo 1 | tee a b d/x e/y ../outside/x")
	tree := r.sync()
	r.sh(tree, `rm -r a b d; mkfifo a pipe; ln -s ../../outside d; echo 2 > marked
		mkdir -p shut/in; echo 2 > shut/in/f`)
	r.must(errors.Join(
		unix.Mknod(tree+"/b", unix.S_IFCHR, 0), unix.Mknod(tree+"/device", unix.S_IFCHR, 0),
		unix.Setxattr(tree+"/marked", "user.overlay.metacopy", nil, 0),
		unix.Setxattr(tree+"/e", "user.overlay.opaque", []byte("y"), 0)))
	r.sh(tree, "echo 2 > e/z; chmod 0 marked shut/in/f shut/in shut .")
	r.must(Harvest(r.Config))
	if got := r.run("stat -c %a marked shut"); got != "0\n0\n" {
		t.Errorf("modes: %q", got)
	}
	r.sh(r.Upper, "chmod u+rx marked shut; chmod u+rx shut/in; chmod u+r shut/in/f; test $(cat ../outside/x) = 1")
	r.wantUpper("a b d=@../../outside e/z=2 marked=2 shut/in/f=2")
	for _, name := range []string{"marked", "e"} {
		list := make([]byte, 1024)
		if n, err := unix.Listxattr(r.Upper+"/"+name, list); err != nil || strings.Contains(string(list[:n]), "overlay") {
			t.Errorf("%s has attributes %q: %v", name, list[:max(n, 0)], err)
		}
	}
}

func TestDeepTrees(t *testing.T) {
	r := newRig(t, "")
	name := "a-name-that-takes-paths-past-their-limit"
	dir, err := fsx.Open(r.sync())
	r.must(err)
	for range maxDepth + 200 {
		r.must(errors.Join(dir.Mkdir(name), dir.Symlink("target", "link")))
		sub, err := dir.Sub(name)
		r.must(err)
		dir.Close()
		dir = sub
	}
	dir.Close()
	r.must(Harvest(r.Config))
	if len(r.skipped) != 1 {
		t.Fatalf("skipped %d paths", len(r.skipped))
	}
	if got := r.run("find . -type l -printf x"); len(got) != maxDepth+1 {
		t.Fatalf("%d links came back", len(got))
	}
}

func TestGitNeedNotHashTheCopies(t *testing.T) {
	for _, setup := range []string{"", "--object-format=sha256", "; git config index.version 4"} {
		gittest.Home(t)
		r := newRig(t, "git init -q "+setup+`
			mkdir d; echo 1 | tee a d/b edited; touch -d 2001-01-01 a d/b edited; git add .; git commit -qm first
			echo 2 > new; touch -r edited new; mv new edited`)
		r.settle()
		// diff-files goes by stat data alone.
		if got := r.run("git diff-files --name-only; git fsck"); got != "edited\n" {
			t.Errorf("%q: git suspects %q", setup, got)
		}
		r.wantUpper("")
	}
}

func TestOwners(t *testing.T) {
	r := newRig(t, "mkdir d; touch d/a")
	me := caller()
	if reason, err := Survey(t.Context(), r.Lower); Unfit(r.Lower) != "" || reason != "" || err != nil {
		t.Fatalf("our own files: %q, %v", reason, err)
	}
	if got := (user{me.uid + 1, me.gid}).unfit(r.Lower); got != "d belongs to another user" {
		t.Errorf("another user: %q", got)
	}
	stranger := fsx.Stat{Kind: fsx.File, UID: 7, GID: 8}
	if got := (user{7, 7}).objection("a\x1b", stranger); got != `$'a\033' belongs to another group` {
		t.Errorf("another group: %q", got)
	}
	if stranger.UID = 0; (user{0, 0}).objection("a", stranger) != "" {
		t.Error("root minds another group")
	}
	if me.uid == 0 {
		r.must(os.Chown(r.Lower+"/d/a", 1234, 0))
		if reason, err := Survey(t.Context(), r.Lower); Unfit(r.Lower) != "" || reason != "d/a belongs to another user" {
			t.Errorf("further down: %q, %v", reason, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Survey(ctx, r.Lower); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
}

func TestBadManifest(t *testing.T) {
	r := newRig(t, "echo 1 > a")
	manifest := filepath.Join(r.Dir, manifestName)
	r.run("true")
	r.must(os.Truncate(manifest, 30))
	r.sh(r.sync(), "echo 2 > a") // between runs it costs only a new copy

	r.must(os.Truncate(manifest, 30))
	if _, err := Sync(r.Config); !errors.Is(err, errDamaged) || !strings.Contains(fault.HintOf(err), r.Tree()) {
		t.Errorf("damaged: %v", err)
	}
	r.must(os.WriteFile(manifest, []byte("cordon replica 2\n"), 0o600))
	if _, err := Sync(r.Config); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("newer: %v", err)
	}
	if got := r.sh(r.Tree(), "cat a"); got != "2\n" {
		t.Errorf("the run's work is gone: %q", got)
	}
}

func TestStoredManifest(t *testing.T) {
	m, err := readManifest("testdata/v1")
	if err != nil {
		t.Fatal(err)
	}
	file := m.top.find("d/caf\xe9")
	if !slices.Equal(m.hidden, []string{".env"}) || m.top.find(".env").flags != inLower|standIn ||
		file.source.Size != 6 || file.copy.Mode != 0o640 || file.copy.Mtime != 1e18 {
		t.Fatalf("%+v, %+v", m, file)
	}
}

func FuzzManifest(f *testing.F) {
	data, err := os.ReadFile("testdata/v1/manifest")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data[len(manifestMagic)+2:])
	f.Fuzz(func(t *testing.T, data []byte) {
		// The checksum would stop nearly everything, so go in beneath it.
		d := decoder{rest: data}
		if top := d.node(0); !d.bad {
			if again, err := decodeManifest(manifest{top: top}.encode()); err != nil || !top.equal(again.top) {
				t.Fatalf("%q does not survive: %v", data, err)
			}
		}
	})
}

func BenchmarkWorkspace(b *testing.B) {
	r := newRig(b, "")
	for i := range 20_000 {
		dir := fmt.Sprint(r.Lower, "/", i/100)
		r.must(errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(fmt.Sprint(dir, "/", i), []byte(strings.Repeat("x", 4000)), 0o644)))
	}
	r.settle()
	run := func() {
		r.sync()
		r.must(Harvest(r.Config))
	}
	b.Run("first run", func(b *testing.B) {
		for b.Loop() {
			r.Dir += "x"
			run()
		}
	})
	b.Run("later run", func(b *testing.B) {
		for b.Loop() {
			run()
		}
	})
	b.Run("unfit", func(b *testing.B) {
		usual := newRig(b, "touch $(seq 25)")
		for b.Loop() {
			Unfit(usual.Lower)
		}
	})
}
