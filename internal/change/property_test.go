package change_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/change"
	"cordon/internal/change/changetest"
	"cordon/internal/change/patch"
	"cordon/internal/testenv"
)

// played is a box after random runs, and a copy of its project in which the
// same scripts ran directly.
type played struct {
	*box
	direct        string
	before, after changetest.Tree
}

func play(t *rapid.T, state string, lock bool) played {
	setup := changetest.Setup(t)
	p := played{box: boxAt(t, scratch(t), state, setup), direct: scratch(t)}
	shell(t, p.direct, setup)
	p.before = p.tree()
	for runs := rapid.IntRange(1, 3).Draw(t, "runs"); runs > 0; runs-- {
		script := changetest.Script(t, lock && runs == 1)
		p.run(script)
		shell(t, p.direct, script)
	}
	p.after = changetest.Read(t, p.direct)
	p.expectTree("before apply", p.before)
	return p
}

// some draws pending paths, or directories above them.
func (p played) some(t *rapid.T) (paths []string) {
	set := p.changes(change.Options{})
	defer set.Close()
	if len(set.Changes) == 0 {
		return nil
	}
	for _, c := range rapid.SliceOfN(rapid.SampledFrom(set.Changes), 1, 3).Draw(t, "changes") {
		names := strings.Split(c.Path, "/")
		paths = append(paths, strings.Join(names[:len(names)-rapid.IntRange(0, len(names)-1).Draw(t, "up")], "/"))
	}
	return paths
}

func TestApplyEqualsADirectRunAndUndoRestores(t *testing.T) {
	needOverlay(t)
	other, _ := testenv.Mount(t, "tmpfs", "size=16m")
	changetest.Check(t, 25, func(t *rapid.T) {
		p := play(t, scratch(t), true)
		if rapid.Bool().Draw(t, "another file system") {
			// The host's side moves to where no rename reaches from the store.
			moved, err := os.MkdirTemp(other, "")
			p.must(err)
			p.must(exec.Command("cp", "-aT", p.cfg.Project, moved).Run())
			p.box = boxAt(t, moved, p.cfg.Dir, "")
		}
		pending := p.pending(change.Options{})
		for range 2 {
			p.apply()
			p.expectTree("after apply", p.after)
			if p.expectFollows(); pending == "" {
				return
			}
			p.undo()
			p.expectTree("after undo", p.before)
			p.expect(pending)
		}
	})
}

func TestApplyingInPartsEqualsADirectRun(t *testing.T) {
	needOverlay(t)
	changetest.Check(t, 20, func(t *rapid.T) {
		p := play(t, scratch(t), false)
		view := shell(t, p.direct, listing)
		for paths := p.some(t); paths != nil; paths = p.some(t) {
			p.apply(paths...)
			if rapid.Bool().Draw(t, "look") {
				p.equal(p.run(listing), view)
			}
		}
		p.expectTree("after the last apply", p.after)
		p.expectFollows()
	})
}

func TestDiscardingInPartsLeavesTheRest(t *testing.T) {
	needOverlay(t)
	changetest.Check(t, 20, func(t *rapid.T) {
		p := play(t, scratch(t), true)
		paths := p.some(t)
		if paths == nil {
			return
		}
		pending := p.pending(change.Options{})
		p.discard(paths...)
		p.undo()
		p.expect(pending)
		p.equal(p.run(listing), shell(t, p.direct, listing))

		p.discard(paths...)
		p.expectTree("after discard", p.before)
		view := p.run(listing)
		p.apply()
		p.equal(p.host(listing), view)
		got := p.tree()
		for _, tree := range []changetest.Tree{p.before, p.after} {
			for path := range tree {
				want, related := p.after, false
				for _, named := range paths {
					if path == named || strings.HasPrefix(path, named+"/") {
						want = p.before
					}
					// A discard may take along what stands where a directory was.
					related = related || strings.HasPrefix(named, path+"/")
				}
				if !related && got[path] != want[path] && !strings.HasPrefix(want[path]+got[path], "directory") {
					t.Fatalf("%q is [%s], want [%s]", path, got[path], want[path])
				}
			}
		}
	})
}

func TestGitAppliesThePatch(t *testing.T) {
	needOverlay(t)
	testenv.Program(t, "git")
	changetest.Check(t, 25, func(t *rapid.T) {
		p := play(t, scratch(t), false)
		text := p.patch()
		if text == "" {
			return
		}
		file := scratch(t) + "/patch"
		p.must(os.WriteFile(file, []byte(text), 0o600))
		t.Log(text)
		// Git knows nothing of empty directories, and trips over them.
		p.host("find . -mindepth 1 -type d -empty -delete; git apply --whitespace=nowarn " + file)
		if diff := p.tree().AsGit().Diff(p.after.AsGit()); diff != "" {
			t.Fatal(diff)
		}
	})
}

func (b *box) patchAndNotes() (text string, notes []string) {
	b.Helper()
	set := b.changes(change.Options{})
	defer set.Close()
	var out strings.Builder
	for _, f := range patch.Files(set, true) {
		d, err := patch.Compare(set, f)
		b.must(err)
		b.must(d.Write(patch.Format{}, func(_ patch.Kind, line string) { out.WriteString(line + "\n") }))
		for _, note := range d.Notes {
			notes = append(notes, d.Path+": "+note)
		}
		d.Close()
	}
	return out.String(), notes
}

func (b *box) patch() string {
	b.Helper()
	text, _ := b.patchAndNotes()
	return text
}
