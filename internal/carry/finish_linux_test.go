package carry

import (
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"

	"cordon/internal/change/stored"
)

func TestAFetchThatFailsAtAnyStepLeavesTheBoxAsItWas(t *testing.T) {
	failures := 0
	eachSeed(t, 8, func(r *rig, random *rand.Rand) {
		stir(r, random, r.project(), 20)
		r.push()
		r.inBox(func(tree string) { stir(r, random, tree, 15) })
		r.fetch()
		before := r.pending()
		r.push()
		after := r.inBox(func(tree string) { stir(r, random, tree, 20) })
		for at := 0; r.account.Unfetched; at++ {
			left, cause := at, []error{syscall.ENOSPC, errKilled}[at%2]
			r.account.after = func(step) error {
				if left--; left < 0 {
					return cause
				}
				return nil
			}
			_, err := r.over(uncut, r.fetching)
			if err == nil {
				break
			}
			if errors.Is(err, errKilled) {
				must(r, r.account.TakeBack(r.cargo.Layers))
			} else if !errors.Is(err, ErrTakenBack) {
				r.Fatal(err)
			}
			failures++
			r.pending().is(r, before, "taken back")
		}
		r.pending().is(r, after, "finished")
	})
	if failures < 40 {
		t.Fatalf("only %d failures", failures)
	}
}

func TestAStagedContentThatHasRottedIsFetchedAgain(t *testing.T) {
	r := newRig(t, true)
	r.push()
	after := r.inBox(func(tree string) { write(t, tree, "a", "first", "b", "sound") })
	r.account.after = func(step) error {
		r.account.after = nil
		return os.WriteFile(r.account.stage().path(sum([]byte("sound"))), []byte("wrong"), 0o600)
	}
	if _, err := r.over(uncut, r.fetching); !errors.Is(err, ErrTakenBack) || len(r.pending()) > 0 {
		t.Fatal(err, r.pending())
	}
	r.fetch()
	r.pending().is(t, after, "fetched again")
}

// The staged paths are folded, as a volume that ignores letter case would read them.
func TestARenameToAnotherLetterCaseKeepsTheFile(t *testing.T) {
	r := newRig(t, true)
	write(t, r.project(), "readme", "the project's")
	write(t, r.cargo.Layers[0].Upper, "notes", "the box's")
	before := r.pending()
	r.push()
	r.inBox(func(tree string) {
		must(t, errors.Join(os.Rename(tree+"/readme", tree+"/README"), os.Rename(tree+"/notes", tree+"/NOTES")))
	})
	r.do(func(l *Line) error {
		return errors.Join(r.account.Reopen(l), r.account.gather(l, r.cargo.Layers, 1<<30))
	})
	var plan staged
	must(t, readJSON(r.account.planFile(), &plan, &plan.Version))
	for i, s := range plan.Layers[0] {
		s.Path = stored.Path(strings.ToLower(string(s.Path)))
		plan.Layers[0][i] = s
	}
	must(t, noteWhatWas(r.cargo.Layers[0].Upper, plan.Layers[0]))
	must(t, writeJSON(r.account.planFile(), plan, false))
	must(t, r.account.Finish(r.cargo.Layers))
	r.pending().is(t, before, "renamed")
}
