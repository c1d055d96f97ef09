package review

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"cordon/internal/change"
	"cordon/internal/git/gittest"
	"cordon/internal/replica"
	"cordon/internal/screen"
	"cordon/internal/text"
)

// box is a store whose one run was a script in a copying workspace.
type box struct {
	*testing.T
	*change.Store
	project string
}

func newBox(t *testing.T, setup, run string) box {
	root := t.TempDir()
	b := box{T: t, project: root + "/project"}
	gittest.Sh(t, root, "mkdir project store; cd project; "+setup+"\nsleep 0.02")
	var err error
	b.Store, err = change.Open(change.Config{Dir: root + "/store", Project: b.project})
	b.must(err)
	r, err := b.Begin(nil)
	b.must(err)
	workspace := replica.Config{Dir: root + "/replica", Lower: b.project, Upper: b.Upper()}
	tree, err := replica.Sync(workspace)
	b.must(err)
	gittest.Sh(t, tree, run)
	b.must(replica.Harvest(workspace))
	_, err = r.End()
	b.must(err)
	return b
}

func (b box) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b box) set() *change.Set {
	set, err := b.Changes(change.Options{})
	b.must(err)
	b.Cleanup(set.Close)
	return set
}

// review presses keys, which spaces part, on a new screen.
func (b box) review(keys string) *model {
	m := newModel(b.set(), "box")
	for key := range strings.FieldsSeq(keys) {
		m.Press(key)
	}
	b.must(m.err)
	return m
}

func (b box) apply(keys string) {
	b.Helper()
	m := b.review(keys + " enter y")
	if m.mode != finished || m.selection == nil {
		b.Fatalf("not confirmed:\n%s", shown(m))
	}
	plan, err := b.ApplySelection(change.Options{}, m.selection)
	b.must(err)
	defer plan.Close()
	b.must(plan.Commit())
}

func (b box) want(script, want string) {
	b.Helper()
	if got := strings.Join(strings.Fields(gittest.Sh(b, b.project, script)), " "); got != want {
		b.Fatalf("%s: got %q, want %q", script, got, want)
	}
}

func (b box) wantPending(want ...string) {
	b.Helper()
	var got []string
	for _, c := range b.set().Changes {
		got = append(got, c.Path)
	}
	if !slices.Equal(got, want) {
		b.Fatalf("pending: %q, want %q", got, want)
	}
}

func shown(m *model) string {
	var b strings.Builder
	for _, l := range m.View() {
		b.WriteString(strings.TrimRight(l.Text, " ") + "\n")
	}
	return b.String()
}

func (b box) wantShown(m *model, parts ...string) {
	b.Helper()
	for _, part := range parts {
		if !strings.Contains(shown(m), part) {
			b.Fatalf("no %q in:\n%s", part, shown(m))
		}
	}
}

const (
	hundredLines = "mkdir d; seq 100 > d/f"
	threeHunks   = "sed -i 's/^10$/ten/; s/^50$/fifty/; s/^90$/ninety/' d/f"
	wordsInFile  = "grep '[a-z]' d/f || true"
)

func TestRejectedHunksStayPending(t *testing.T) {
	b := newBox(t, hundredLines, threeHunks+"; chmod +x d/f")
	b.apply("y n y")
	b.want(wordsInFile+"; test ! -x d/f", "ten ninety")
	b.wantShown(b.review(""), "M d/f  +1 -1\n", "+fifty", "new mode 100755")

	b.apply("y")
	b.want(wordsInFile+"; test -x d/f", "ten fifty ninety")
	b.wantPending()
}

func TestUndoOfAPartialApply(t *testing.T) {
	b := newBox(t, hundredLines, threeHunks)
	b.apply("] y")
	b.want(wordsInFile, "fifty")
	undone, err := b.Undo()
	b.must(err)
	b.want(wordsInFile, "")
	b.wantShown(b.review(""), "M d/f  +3 -3\n")
	if len(undone.Changes) != 1 || undone.Changes[0].Path != "d/f" {
		t.Fatalf("undid %+v", undone.Changes)
	}
}

func TestPartMergesWithTheHostsEdits(t *testing.T) {
	b := newBox(t, hundredLines, threeHunks)
	b.want("sed -i 's/^30$/mine/' d/f", "")
	b.wantShown(b.review(""), "merges +3 -3")
	b.apply("n y")
	b.want(wordsInFile, "mine fifty")
	b.wantShown(b.review(""), "merges +2 -2")
	b.apply("a")
	b.want(wordsInFile, "ten mine fifty ninety")
}

// Each of 12 far-apart lines is kept, changed, dropped or doubled. So a choice
// of hunks has one right outcome, known without any diff.
func TestAnyChoiceOfHunks(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var old, now, want strings.Builder
		var keys []string
		for i := range 111 {
			was := fmt.Sprintf("line %d\r\n", i)
			if i == 110 && seed%2 == 0 {
				was = "no newline"
			}
			is := was
			if i%10 == 0 {
				is = []string{was, "changed\n", "", "extra\n" + was}[random.IntN(4)]
			}
			old.WriteString(was)
			now.WriteString(is)
			if is != was {
				if keys = append(keys, "y"); len(keys) > 1 && random.IntN(2) == 0 {
					keys[len(keys)-1], is = "n", was
				}
			}
			want.WriteString(is)
		}
		b := newBox(t, "printf '"+old.String()+"' > f", "printf '"+now.String()+"' > f")
		b.apply(strings.Join(keys, " "))
		if got, _ := os.ReadFile(b.project + "/f"); string(got) != want.String() {
			t.Fatalf("seed %d, keys %s:\n%s", seed, keys, got)
		}
		if slices.Contains(keys, "n") {
			b.apply("A")
		}
		if got, _ := os.ReadFile(b.project + "/f"); string(got) != now.String() {
			t.Fatalf("seed %d, after the rest:\n%s", seed, got)
		}
	}
}

func TestHeldAndConflictingFiles(t *testing.T) {
	b := newBox(t, "echo 1 > clash", "echo evil > .envrc; echo 2 > clash; echo new > plain")
	b.want("echo 3 > clash", "")
	b.wantShown(b.review("a"), "> [ ] A .envrc  held +1", "Press !", "M clash  conflict")
	b.wantShown(b.review("l !"), "This conflicts")
	b.apply("A")
	b.wantPending(".envrc", "clash")
	b.wantShown(b.review("! enter"), "Apply 1 file, 1 held?")
	b.apply("!")
	b.want("cat .envrc clash plain", "evil 3 new")
}

func TestNothingComesAlongUnaccepted(t *testing.T) {
	b := newBox(t, "mkdir d m; echo 1 > d/x; echo 2 > f; echo 3 > m/z", "rm -r d f; echo 4 > d; mkdir f; echo 5 > f/y; chmod 700 m; echo 6 > m/z")
	b.wantPending("d", "d/x", "f", "f/y", "m", "m/z")
	b.wantShown(b.review("a enter"), "d cannot be applied without d/x")
	b.wantShown(b.review("d d d a enter"), "f/y cannot be applied without f")
	b.apply("d d d d a d")
	b.wantPending("d", "d/x", "f", "f/y", "m/z")
}

func TestRenameGoesWhole(t *testing.T) {
	b := newBox(t, hundredLines, threeHunks+"; mv d/f d/g")
	b.wantShown(b.review(""), "R d/f → d/g  +3 -3")
	b.apply("y")
	b.want("ls d", "g")
}

func TestLeavingAppliesNothing(t *testing.T) {
	b := newBox(t, "", "echo 1 > f")
	for _, keys := range []string{"q", "a q y", "a enter n q y", "a enter ctrl-c", "a enter enter q y"} {
		if m := b.review(keys); m.mode != finished || m.selection != nil {
			t.Errorf("%s: mode %d, selection %v", keys, m.mode, m.selection)
		}
	}
	b.wantShown(b.review("d enter"), "Nothing is accepted")
}

func TestHostileTextStaysInertAndInSight(t *testing.T) {
	b := newBox(t, "", `mkdir -p .vscode; printf 'ok\033[2J\342\200\256\r%300s tail\n漢字漢字漢字漢字漢字漢字漢字漢字\n' '' > ".vscode/$(printf '%0200d\033]0;x\a\n.json' 0)"`)
	for _, size := range [][2]int{{80, 24}, {33, 50}, {21, 8}, {1, 1}} {
		m := b.review("")
		m.Resize(size[0], size[1])
		for _, key := range []string{"j", " ", "G", "?", "x", "a", "g"} {
			m.Press(key)
			lines := m.View()
			for _, l := range lines {
				if text.Escape(l.Text) != l.Text || screen.Columns(l.Text) > m.width || len(lines) != m.height {
					t.Fatalf("%v: %q in %d lines", size, l.Text, len(lines))
				}
			}
		}
	}
	b.wantShown(b.review("G"), `+ok\x1b[2J\u202e\r`, " tail\n", "  held +2\n")
}

func TestCopies(t *testing.T) {
	b := newBox(t, "mkdir d; echo 1 > d/f; echo 1 > gone",
		`echo 2 > d/f; chmod +x d/f; rm gone; echo 3 > ./-new; echo x > .envrc; ln -s d/f link; touch "$(printf 'a\033b')"`)
	dir := t.TempDir()
	gittest.Sh(t, dir, "mkdir new; touch new/stale")
	c, err := Copy(b.set(), dir)
	b.must(err)
	b.want("cd "+dir+"; find . ! -type d -printf '%p %m\n' | LC_ALL=C sort; cat old/d/f new/d/f",
		"./new/-new 400 ./new/d/f 400 ./old/d/f 400 ./old/gone 400 1 2")
	if !slices.Equal(c.Files, []string{dir + "/new/-new", dir + "/new/d/f"}) || len(c.LeftOut) != 3 || c.Count != 3 {
		t.Fatalf("%+v", c)
	}
}
