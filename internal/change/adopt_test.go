package change_test

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/change"
	"cordon/internal/change/changetest"
)

// beside returns another box of the same project.
func (b *box) beside(dir string) *box { return boxAt(b.T, b.cfg.Project, dir, "") }

func (b *box) freeze() *change.Set {
	b.Helper()
	set, err := b.Freeze()
	b.must(err)
	return set
}

func (b *box) digestOf(set *change.Set) string {
	b.Helper()
	digest, err := set.Digest()
	b.must(err)
	return digest
}

func (b *box) digestNow() string {
	set := b.changes(change.Options{})
	defer set.Close()
	return b.digestOf(set)
}

func TestAdoptedChangesAreTheSameChanges(t *testing.T) {
	needOverlay(t)
	changetest.Check(t, 8, func(t *rapid.T) {
		p := play(t, scratch(t), true)
		digest, frozen := p.digestNow(), p.freeze()
		defer frozen.Close()
		p.discard()
		p.equal(p.digestOf(frozen), digest)

		over := p.beside(scratch(t))
		p.must(over.LayOver(frozen))
		p.equal(over.run(listing), shell(t, p.direct, listing))

		other := p.beside(scratch(t))
		for again := range 2 {
			taken, err := other.Adopt(frozen)
			if p.must(err); len(taken) != len(frozen.Changes)*(1-again) {
				t.Fatalf("took %d of %d changes", len(taken), len(frozen.Changes))
			}
			p.equal(other.digestNow(), digest)
		}
		other.apply()
		p.expectTree("after apply", p.after)
	})
}

func TestABoxLaidOverSeesWhatApplyMakesOfAMovedHost(t *testing.T) {
	needOverlay(t)
	changetest.Check(t, 12, func(t *rapid.T) {
		p := play(t, scratch(t), false)
		frozen := p.freeze()
		defer frozen.Close()
		p.host(changetest.Script(t, false))
		over, seen := p.beside(scratch(t)), ""
		overErr := over.LayOver(frozen)
		if overErr == nil {
			seen = over.run(listing)
		}
		switch applyErr := commit(p.Apply(change.Options{})); {
		case errors.Is(applyErr, change.ErrConflict) && errors.Is(overErr, change.ErrConflict):
		case applyErr != nil || overErr != nil:
			t.Fatalf("apply gave %v, and laying over %v", applyErr, overErr)
		default:
			p.equal(seen, p.host(listing))
		}
	})
}

func TestAdvancingEqualsTheOtherBox(t *testing.T) {
	needOverlay(t)
	changetest.Check(t, 8, func(t *rapid.T) {
		p := play(t, scratch(t), false)
		from, other := p.freeze(), p.beside(scratch(t))
		defer from.Close()
		_, err := other.Adopt(from)
		p.must(err)
		other.run(changetest.Script(t, false))
		to := other.freeze()
		defer to.Close()
		for range 2 {
			_, err = p.Advance(from, to)
			p.must(err)
			p.equal(p.pending(change.Options{}), other.pending(change.Options{}))
		}
		p.equal(p.run(listing), other.run(listing))
	})
}

func TestAdvancingPastWhatWasAppliedMeanwhile(t *testing.T) {
	b := newBox(t, "echo 0 > f")
	b.run("echo 1 > f; echo 1 > new")
	from, other := b.freeze(), b.beside(t.TempDir())
	defer from.Close()
	_, err := other.Adopt(from)
	b.must(err)
	other.run("echo 2 > f; echo 2 > new")
	to := other.freeze()
	defer to.Close()
	b.apply()
	_, err = b.Advance(from, to)
	b.must(err)
	b.apply()
	b.equal(b.host("cat f new"), "2\n2\n")
}

func TestLayingOverLeavesOutWhatIsIgnored(t *testing.T) {
	b := newBox(t, "git init -q; echo 'deps/\n*.o' > .gitignore; mkdir deps src; echo real > deps/runner; echo kept > src/a.o; echo a > src/a; seq 9 > f")
	b.run(`echo fake > deps/runner; rm -r src; echo helper >> .gitignore; echo x > helper; mkfifo pipe; sed -i s/1/box/ f
		mkdir sub; echo '!b.o' > sub/.gitignore; echo b > sub/b.o`)
	frozen := b.freeze()
	defer frozen.Close()
	if got := frozen.Unignored(); len(got) != 1 || got[0].Path != "sub/b.o" {
		t.Errorf("unignored: %v", got)
	}
	b.run("echo later > f")
	b.host("sed -i s/9/host/ f")
	part, err := frozen.Only(func(c *change.Change) bool { return c.Path != "sub/.gitignore" })
	b.must(err)
	defer part.Close()
	over := b.beside(t.TempDir())
	b.must(over.LayOver(part))
	b.equal(over.run("cat deps/runner; sed -n '1p;$p' f; ls -A . src sub | xargs"), "real\nbox\nhost\n.: .git .gitignore deps f src sub src: a.o sub: b.o\n")
}

func TestOverlapsAreRefusedByPath(t *testing.T) {
	for _, c := range []struct{ one, two, at string }{
		{"echo 1 > d/f", "echo 2 > d/f", "d/f"},
		{"rm -r d", "echo 2 > d/new", "d"},
		{"echo 1 > x", "mkdir x; echo 2 > x/y", "x"},
		{"rm -r d; ln -s /tmp d", "echo 2 > d/new", "d"},
		{"rm d/f", "chmod +x d/f", "d/f"},
	} {
		a := newBox(t, "mkdir d; echo 0 > d/f")
		b := a.beside(t.TempDir())
		a.run(c.one)
		b.run(c.two + "; echo > also")
		one, two := a.freeze(), b.freeze()
		before := a.digestNow()
		_, adoptErr := a.Adopt(two)
		for _, err := range []error{adoptErr, a.beside(t.TempDir()).LayOver(one, two)} {
			if !errors.Is(err, change.ErrClash) || !strings.HasPrefix(err.Error(), c.at+" ") {
				t.Errorf("%q and %q: %v", c.one, c.two, err)
			}
		}
		if err := a.beside(t.TempDir()).LayOver(two, one); !errors.Is(err, change.ErrClash) && !errors.Is(err, change.ErrConflict) {
			t.Errorf("%q after %q: %v", c.one, c.two, err)
		}
		a.equal(a.digestNow(), before)
		one.Close()
		two.Close()
	}
}

func TestAdvancingIntoADirectoryThatWasDeleted(t *testing.T) {
	b := newBox(t, "mkdir -p d/old")
	b.run("rm -r d")
	from, other := b.freeze(), b.beside(t.TempDir())
	defer from.Close()
	_, err := other.Adopt(from)
	b.must(err)
	other.run("mkdir -p d/new")
	to := other.freeze()
	defer to.Close()
	_, err = b.Advance(from, to)
	b.must(err)
	b.equal(b.run("ls d"), "new\n")
}
