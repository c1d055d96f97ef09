package carry

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"cordon/internal/fsx"
)

func eachSeed(t *testing.T, seeds uint64, test func(*rig, *rand.Rand)) {
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(newRig(t, seed%2 == 0), rand.New(rand.NewPCG(seed, 1))) })
	}
}

func TestRandomEditsOnBothSidesMakeTheRoundTrip(t *testing.T) {
	eachSeed(t, 30, func(r *rig, random *rand.Rand) {
		for range 4 {
			stir(r, random, r.project(), random.IntN(12))
			host := list(r, r.project())
			r.push()
			r.inBox(nil).is(r, r.pending(), "pushed")
			edited := r.inBox(func(tree string) { stir(r, random, tree, random.IntN(12)) })
			r.fetch()
			r.pending().is(r, edited, "fetched")
			list(r, r.project()).is(r, host, "the project")
		}
		if len(r.skipped) > 0 {
			r.Fatalf("skipped %q", r.skipped)
		}
	})
}

func TestCutsNeverLeaveHalfAChangeOrAWrongContent(t *testing.T) {
	cuts := 0
	eachSeed(t, 16, func(r *rig, random *rand.Rand) {
		// until goes on with longer and longer lines.
		until := func(done func() bool, use func(*Line) error, between func()) {
			for limit := int64(50); !done(); limit += 1 + random.Int64N(limit) {
				if _, err := r.over(limit, use); err != nil && limit > 1<<26 {
					r.Fatal(err)
				} else if err != nil {
					cuts++
				}
				r.restart()
				between()
			}
		}
		sound := func(b blobs) {
			entries, _ := os.ReadDir(string(b))
			for _, e := range entries {
				if data, _ := os.ReadFile(string(b) + "/" + e.Name()); !strings.Contains(e.Name(), ".") && sum(data).hex() != e.Name() {
					r.Fatalf("%s holds something else", e.Name())
				}
			}
		}
		stir(r, random, r.project(), 20)
		before := r.pending()
		until(func() bool { return r.account.Unfetched }, r.pushing, func() { sound(r.store.blobs()) })
		r.inBox(nil).is(r, before, "pushed")
		after := r.inBox(func(tree string) { stir(r, random, tree, 20) })
		until(func() bool { return !r.account.Unfetched }, r.fetching, func() {
			if sound(r.account.stage()); r.account.Unfetched {
				r.pending().is(r, before, "after a cut")
			}
		})
		r.pending().is(r, after, "fetched")
	})
	if cuts < 100 {
		t.Fatalf("only %d transfers were cut", cuts)
	}
}

func TestAFetchThatIsKilledAtAnyStepIsFinishedWithNoFarSide(t *testing.T) {
	kills := 0
	eachSeed(t, 16, func(r *rig, random *rand.Rand) {
		stir(r, random, r.project(), 20)
		r.push()
		r.inBox(func(tree string) { stir(r, random, tree, 10) })
		r.fetch()
		r.push()
		after := r.inBox(func(tree string) { stir(r, random, tree, 20) })
		killAt := func(left int) {
			r.account.after = func(step) error {
				if left--; left < 0 {
					kills++
					return errKilled
				}
				return nil
			}
		}
		killAt(0)
		if _, err := r.over(uncut, r.fetching); !errors.Is(err, errKilled) {
			r.Fatal(err)
		}
		must(r, fsx.RemoveAll(r.store.dir))
		for at := 1; r.account.Unfetched; at++ {
			if r.restart(); !r.account.Staged() {
				r.Fatal("nothing is staged")
			}
			killAt(at)
			if err := r.account.Finish(r.cargo.Layers); err != nil && !errors.Is(err, errKilled) {
				r.Fatal(err)
			}
		}
		r.pending().is(r, after, "finished")
	})
	if kills < 100 {
		t.Fatalf("only %d kills", kills)
	}
}

func TestACutFileGoesOnWhereItStopped(t *testing.T) {
	const size = 2 << 20
	r, random := newRig(t, true), rand.New(rand.NewPCG(1, 1))
	halfThenRest := func(use func(*Line) error) {
		if _, err := r.over(size*3/4, use); err == nil {
			t.Fatal("it was not cut")
		}
		if rest := r.do(use); rest > size/2 {
			t.Fatalf("%d bytes of %d went after three quarters had", rest, size)
		}
	}
	write(t, r.project(), "out", noise(random, size))
	halfThenRest(r.pushing)
	after := r.inBox(func(tree string) { write(t, tree, "back", noise(random, size)) })
	halfThenRest(r.fetching)
	if got := r.pending(); !maps.Equal(got, after) || len(got) != 2 {
		t.Fatal(got)
	}
}
