package setup

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"cordon/internal/policy"
	"cordon/internal/testenv"
)

func init() { testenv.Seed(100) }

var step = policy.Step{Run: []string{"npm", "ci"}, Inputs: []policy.Pattern{"package-lock.json"}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestVersion1IsRead(t *testing.T) {
	r := Records(t.TempDir())
	must(t, os.CopyFS(string(r), os.DirFS("testdata/v1")))
	must(t, r.Discard([]string{"node", "cafe"}))
	if !r.Done(step, "sample") || r.Done(step, "other") {
		t.Error("the sample is misread")
	}
	if must(t, r.Discard([]string{"caf\xe9/file"})); r.Done(step, "sample") {
		t.Error("it outlived a discard")
	}
}

func TestADiscardWhileAStepRunsLeavesItUndone(t *testing.T) {
	r := Records(t.TempDir())
	for _, discards := range []bool{false, true} {
		must(t, r.Begin(step, []policy.Step{step}))
		if discards {
			must(t, r.Discard([]string{"any"}))
		}
		if must(t, r.Finish(step, "state", nil)); r.Done(step, "state") == discards {
			t.Errorf("with a discard: %v, and done: the same", discards)
		}
	}
}

func TestAnOldDefinitionIsForgotten(t *testing.T) {
	r := Records(t.TempDir())
	for _, s := range []policy.Step{step, {Run: []string{"yarn"}}} {
		must(t, r.Begin(s, []policy.Step{s}))
		must(t, r.Finish(s, "state", nil))
	}
	if r.Done(step, "state") {
		t.Error("going back to it would run nothing")
	}
}

func TestWrittenNamesALargeDirectoryAsAWhole(t *testing.T) {
	upper := t.TempDir()
	must(t, os.MkdirAll(upper+"/web/modules", 0o755))
	for i := range maxMade + 1 {
		must(t, os.WriteFile(fmt.Sprint(upper, "/web/modules/", i), nil, 0o644))
	}
	if got := Written(upper, time.Time{}.AddDate(2000, 0, 0)); !slices.Equal(got, []string{"web/modules"}) {
		t.Errorf("got %q", got)
	}
	if got := Written(upper, time.Now().Add(time.Hour)); got != nil {
		t.Errorf("got %q for the future", got)
	}
}

func TestAbridgingLosesNoPath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var paths []string
		width := rapid.IntRange(1, 400).Draw(t, "width")
		for i := range rapid.IntRange(0, 400).Draw(t, "count") {
			paths = append(paths, fmt.Sprintf("%d/%d/%d", i%width, i%7, i))
		}
		short := abridge(slices.Clone(paths))
		for _, p := range paths {
			if len(short) > maxMade || !overlap(short, []string{p}) {
				t.Fatalf("%s is not in %q", p, short)
			}
		}
	})
}
