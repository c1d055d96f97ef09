package change_test

import (
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"cordon/internal/change"
)

const (
	tenLines = "seq 10 >f"
	editTop  = "sed -i 1s/.*/box/ f"
	editEnd  = "sed -i 10s/.*/host/ f"
	bothEnds = "box 2 3 4 5 6 7 8 9 host\n"
)

func TestTheHostChangesAPathAfterTheRun(t *testing.T) {
	for name, c := range map[string]struct{ setup, box, host, want, check, result string }{
		"other lines":         {tenLines, editTop, editEnd, "M f~", "xargs <f", bothEnds},
		"same line":           {tenLines, editTop, "sed -i 1s/.*/host/ f", "M f!", "", ""},
		"same size and mtime": {"echo a >f", "echo b >f", "cp -p f g; echo c >f; touch -r g f; rm g", "M f!", "", ""},
		"only touched":        {tenLines, editTop, "touch f", "M f", "head -1 f", "box\n"},
		"same edit":           {tenLines, editTop, editTop, "", "head -1 f", "box\n"},
		"same edit and more":  {tenLines, editTop, editTop + ";" + editEnd, "", "xargs <f", bothEnds},
		"mode and content":    {tenLines, "chmod 755 f", editEnd, "M f~", "stat -c %a f; tail -1 f", "755\nhost\n"},
		"content and mode":    {tenLines, editTop, "chmod 600 f", "M f~", "stat -c %a f; head -1 f", "600\nbox\n"},
		"two modes":           {tenLines, "chmod 755 f", "chmod 600 f", "M f!", "", ""},
		"binary":              {`printf '\0' >f; seq 10 >>f`, editTop, editEnd, "M f!", "", ""},
		"too large to merge":  {"seq 2000000 >f", editTop, editEnd, "M f!", "", ""},
		"deleted by the host": {tenLines, editTop, "rm f", "M f!", "", ""},
		"deleted by the box":  {tenLines, "rm f", editEnd, "D f!", "", ""},
		"deleted by both":     {tenLines, "rm f", "rm f", "", "ls", ""},
		"added by both":       {"", "echo a >f", "echo b >f", "A f!", "", ""},
		"directory by both":   {"", "mkdir d; touch d/a", "mkdir -m 700 d; touch d/b", "A d/a", "ls d; stat -c %a d", "a\nb\n700\n"},
		"directory's mode":    {"mkdir d", "touch d/a", "chmod 700 d", "A d/a", "stat -c %a d", "700\n"},
		"parent deleted":      {"mkdir d", "touch d/a", "rmdir d", "A d/a", "ls d", "a\n"},
		"parent now a link":   {"mkdir d e", "touch d/a", "rmdir d; ln -s e d", "A d/a!", "", ""},
		"file now a link":     {tenLines + "; seq 10 >g", editTop, "ln -sf g f", "M f!", "", ""},
		"file now a FIFO":     {tenLines, editTop, "rm f; mkfifo f", "M f!", "", ""},
		"added to a deleted directory": {
			"mkdir -p d/e; touch d/a d/e/b", "rm -r d", "touch d/e/new", "D d/a, D d/e/b", "find d", "d\nd/e\nd/e/new\n",
		},
		"added to a remade directory": {
			"mkdir d; touch d/a", "rm -r d; mkdir d; touch d/b", "touch d/new", "D d/a, A d/b", "ls d", "b\nnew\n",
		},
		"added to a directory that is now a file": {"mkdir d; touch d/a", "rm -r d; touch d", "touch d/new", "A d!, D d/a", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t, c.setup)
			b.run(c.box)
			b.host(c.host)
			b.expect(c.want)
			b.run("true") // a later run takes in what merges, and moves no other base
			b.expect(strings.TrimSuffix(c.want, "~"))
			before := b.tree()
			if err := commit(b.Apply(change.Options{})); strings.Contains(c.want, "!") {
				if !errors.Is(err, change.ErrConflict) {
					t.Fatalf("apply: %v", err)
				}
				b.expectTree("after a conflict", before)
			} else {
				b.must(err)
				b.equal(b.host(c.check), c.result)
				b.expectFollows()
			}
		})
	}
}

func TestACrashWhileTakingInTheHostsEditLosesNothing(t *testing.T) {
	b := newBox(t, tenLines)
	b.run(editTop)
	store := filepath.Dir(b.Upper())
	b.host(editEnd + "; cd " + store + "; mkdir kept; cp -a ledger bases kept")
	b.run("true")
	b.host("cd " + store + "; cp -a kept/. .; rm -r kept") // the file is replaced, and its base not yet
	b.run("true")
	b.expect("M f")
	b.must(commit(b.Apply(change.Options{})))
	b.equal(b.host("xargs <f"), bothEnds)
}

func TestTheHostChangesAPathDuringTheRun(t *testing.T) {
	const crlf = `echo '* text eol=crlf' >.gitattributes; seq 10 | sed 's/$/\r/' >f`
	for name, c := range map[string]struct {
		setup, box, host string
		snapshot         bool
		want, removed    string
	}{
		"clean":                  {tenLines + commitAll, editTop, editEnd, true, "M f~", "-1"},
		"clean, then committed":  {tenLines + commitAll, editTop, editEnd + commitAll, true, "M f~", "-1"},
		"dirty":                  {tenLines + commitAll + "; sed -i 5d f; echo 11 >>f", editTop, editEnd, true, "M f~", "-1"},
		"untracked":              {"touch g" + commitAll + ";" + tenLines, editTop, editEnd, true, "M f~", "-1"},
		"no git":                 {tenLines, editTop, editEnd, true, "M f~", "-1"},
		"converted line endings": {crlf + commitAll, editTop, editEnd, true, "M f~", "-1\r"},
		"no snapshot":            {tenLines + commitAll, editTop, editEnd, false, "M f!", ""},
		"deleted":                {tenLines + commitAll, editTop, "rm f", true, "M f!", "-1"},
		"deleted, no snapshot":   {tenLines + commitAll, editTop, "rm f", false, "M f!", ""},
		"only opened by the box": {tenLines, "touch f", editEnd, true, "", ""},
		"directory swapped":      {"mkdir d e; echo 1 >d/f; echo 2 >e/f", "echo 3 >d/f", "mv d old; mv e d", true, "M d/f!", "-1"},
		"added to a deleted one": {"mkdir d; echo 1 >d/a", "rm -r d", "echo 2 >d/new", false, "D d/a", "-1"},
		"added to a remade one":  {"mkdir d; echo 1 >d/a", "rm -r d; mkdir d", "echo 2 >d/new", true, "D d/a", "-1"},
		"directory's mode":       {"mkdir d", "touch d/a", "chmod 700 d", false, "A d/a", ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t, c.setup)
			b.race(c.box, c.host, c.snapshot)
			b.expect(c.want)
			var removed []string
			for line := range strings.SplitSeq(b.patch(), "\n") {
				if strings.HasPrefix(line, "-") && !strings.HasPrefix(line, "---") {
					removed = append(removed, line)
				}
			}
			b.equal(strings.Join(removed, " "), c.removed) // none of the user's edits
			if strings.HasSuffix(c.want, "~") {
				b.apply()
				b.equal(b.host("sed -n '1p;$p' f"), "box\nhost\n")
			}
		})
	}
}

func TestABoxFollowsTheHostWhereNothingIsPending(t *testing.T) {
	b := newBox(t, "mkdir d; echo 1 >d/f; echo 1 >g; touch d/gone")
	b.run("touch d/f; echo 2 >g; echo 1 >g; touch d/t; rm d/t d/gone; touch d/gone")
	b.expectFollows()
	b.run("echo box >d/f")
	b.apply()
	b.host("echo host >d/f; chmod 750 d")
	b.equal(b.run("cat d/f; stat -c %a d"), "host\n750\n")
}

func TestAKilledRunIsSettledLater(t *testing.T) {
	b := newBox(t, tenLines+"; mkdir d; touch d/a")
	b.begin().StopSnapshot()
	b.inside(editTop + "; rm -r d; mkdir d")
	set := b.changes(change.Options{})
	defer set.Close()
	if b.equal(describe(set), "D d/a, M f"); !set.Live || set.Stable() {
		t.Error("the set of a run under way is not marked live")
	}
	_, err := b.Recover()
	b.must(err)
	b.host(editEnd)
	b.expect("D d/a, M f~")
}

func TestTwoBoxesApplyAtOnce(t *testing.T) {
	first := newBox(t, tenLines)
	second := boxAt(t, first.cfg.Project, scratch(t), "")
	first.run(editTop)
	second.run(editEnd)
	var group sync.WaitGroup
	for _, b := range []*box{first, second} {
		group.Go(func() {
			if err := commit(b.Apply(change.Options{})); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	first.equal(first.host("xargs <f"), bothEnds)
}

func TestAnEditBetweenPlanAndCommitStopsTheApply(t *testing.T) {
	for _, edit := range []string{"echo host >f", "echo host >new", "touch d/late"} {
		b := newBox(t, "echo 1 >a; echo 1 >f; mkdir d; touch d/x")
		b.run("echo 2 >a; echo 2 >f; echo 2 >new; rm -r d")
		plan, err := b.Apply(change.Options{})
		b.must(err)
		b.host(edit)
		before := b.tree()
		if changed := (*change.ChangedError)(nil); !errors.As(commit(plan, nil), &changed) {
			t.Errorf("apply went ahead after %q", edit)
		}
		b.expectTree(edit, before)
	}
}

func TestUndoRefusesWhatHasChangedSince(t *testing.T) {
	for name, c := range map[string]struct{ host, box string }{
		"edited":         {host: "echo 3 >f"},
		"deleted":        {host: "rm f"},
		"made again":     {host: "touch gone"},
		"edited in box":  {box: "echo 3 >f"},
		"mode":           {host: "chmod 600 f"},
		"parent is link": {host: "rmdir d; ln -s . d"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t, "mkdir d; echo 1 | tee f gone d/x")
			b.run("echo 2 >f; rm gone d/x")
			b.apply()
			b.host(c.host)
			b.run(c.box)
			before := b.tree()
			_, err := b.Undo()
			if changed := (*change.ChangedError)(nil); !errors.As(err, &changed) || len(changed.Paths) != 1 {
				t.Fatalf("undo: %v", err)
			}
			b.expectTree("after a refused undo", before)
		})
	}
}

func TestUndoSparesLaterWork(t *testing.T) {
	b := newBox(t, "mkdir old; seq 2000000 >big; touch old/x")
	b.run("mkdir new; echo 1 >new/a; echo more >>big; rm old/x")
	b.apply()
	b.host("touch new/a new/mine; rmdir old")
	b.run("touch new/later")
	b.undo()
	b.equal(b.host("ls new old; tail -1 big"), "new:\nmine\n\nold:\nx\n2000000\n")
	b.expect("M big, A new/a, A new/later, D old/x")
	if _, err := b.Undo(); !errors.Is(err, change.ErrNothingToUndo) {
		t.Errorf("a second undo: %v", err)
	}
}

func TestUndoneChangesStillMerge(t *testing.T) {
	b := newBox(t, tenLines)
	b.run(editTop)
	b.discard()
	b.run("touch other")
	b.host(editEnd)
	b.undo()
	b.expect("M f~, A other")
}
