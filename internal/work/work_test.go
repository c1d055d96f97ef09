package work

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"cordon/internal/change"
	"cordon/internal/check"
	"cordon/internal/journal"
	"cordon/internal/policy"
)

func TestRouteOfAPath(t *testing.T) {
	routes := Routes{Least: policy.RouteDirect, Verified: []string{"*.c"}, Reviewed: []string{"/legal/", "!.github/"}, Split: []string{"/big"}}
	for want, paths := range map[policy.Route]string{
		policy.RouteDirect:   "README.md author.go src/legal/x tokenizer.py",
		policy.RouteVerified: "a.c x_test.go web/package.json",
		policy.RouteReviewed: "src/auth/x.go UserAuth.java JWTParser.kt oauth2.py db/migrate/1.rb .github/workflows/ci.yml .GitHub/x legal/a tests/conftest.py",
		policy.RouteSplit:    "big/auth.go",
	} {
		for name := range strings.FieldsSeq(paths) {
			if got, _ := routes.of([]*change.Change{{Path: name}, {Path: "notes"}}); got != want {
				t.Errorf("%s takes %s, want %s", name, got, want)
			}
		}
	}
}

func TestScriptsOfACheck(t *testing.T) {
	for run, want := range map[string]string{
		"./ci/run all": "/web/ci/run", "bash -e ../t[1].sh x": `/t\[1].sh`, "npm test": "/web/package.json /web/.npmrc",
		"python3 -m pytest": "/web/pytest.py /web/pytest/__main__.py", "/usr/bin/grep x file": "",
	} {
		c := check.Contract{Check: policy.Check{Run: strings.Fields(run), Dir: "web"}}
		if got := strings.Join(scriptsOf(c), " "); got != want {
			t.Errorf("%s: got %q, want %q", run, got, want)
		}
	}
}

func TestNoStepLoosensTheRoute(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	routes := []string{"direct", "verified", "reviewed", "split", "", "other"}
	steps := []string{stepRoute, stepResume, stepRound, stepAttempt, stepAdvice, stepState}
	for range 200 {
		var h history
		h.add(time.Time{}, journal.Work{Step: stepOpen, Route: routes[random.IntN(4)]})
		for range 10 {
			before := h.route
			if h.add(time.Time{}, journal.Work{Step: steps[random.IntN(len(steps))], Route: routes[random.IntN(len(routes))]}); !h.route.AtLeast(before) {
				t.Fatalf("%s became %s", before, h.route)
			}
		}
	}
}

func TestLimitsOutlastAKillButNotABlock(t *testing.T) {
	var h history
	at := time.Unix(0, 0)
	step := func(after time.Duration, e journal.Work) {
		at = at.Add(after)
		h.add(at, e)
	}
	step(0, journal.Work{Step: stepOpen})
	for i, changes := range []string{"a", "b", "a"} {
		step(0, journal.Work{Step: stepRound, Round: i + 1})
		step(time.Minute, journal.Work{Step: stepAttempt, Round: i + 1, Changes: changes})
	}
	step(time.Hour, journal.Work{Step: stepResume})
	step(0, journal.Work{Step: stepAttempt, Round: 3, Changes: "a"})
	if h.rounds != 3 || h.stalled != 1 || h.spent != 3*time.Minute {
		t.Fatalf("after a kill: %+v", h)
	}
	step(0, journal.Work{Step: stepState, State: string(Blocked)})
	step(time.Hour, journal.Work{Step: stepResume})
	if h.rounds != 0 || h.stalled != 0 || h.spent != 0 || h.round != 3 {
		t.Fatalf("after a block: %+v", h)
	}
}

func TestNoPathIsInTwoScopes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	names := strings.Fields("a a/b a/b/ ./a/c a/b/c ab b b/** b/a .. / . a/../b *.go")
	taken := 0
	for range 300 {
		var plan []journal.WorkPart
		for _, name := range []string{"x", "y", "z"} {
			if more, err := withPart(plan, journal.WorkPart{Name: name, Scope: []string{names[random.IntN(len(names))]}}); err == nil {
				plan = more
			}
		}
		taken = max(taken, len(plan))
		for _, name := range strings.Fields("a/b/c/d a/c ab b/a/x") {
			owners := slices.DeleteFunc(slices.Clone(plan), func(p journal.WorkPart) bool { return !inScope(p)(&change.Change{Path: name}) })
			if len(owners) > 1 {
				t.Fatalf("%s is in %+v", name, owners)
			}
		}
	}
	if taken != 3 {
		t.Fatal("no plan of three parts was taken")
	}
	for _, part := range []journal.WorkPart{{Name: "../x", Scope: []string{"a"}}, {Name: "x", Scope: []string{"../a"}}, {Name: "x", Scope: []string{"."}}} {
		if _, err := withPart(nil, part); err == nil {
			t.Errorf("%+v was taken", part)
		}
	}
}

func TestStoredFormats(t *testing.T) {
	data, err := os.ReadFile("testdata/manifest-1.json")
	if err != nil {
		t.Fatal(err)
	}
	var m Manifest
	if err := decodeStored(data, &m); err != nil || len(m.Checks) != 2 || digestOf(m.Checks) != m.Contract || m.Routes.Least != policy.RouteVerified {
		t.Fatalf("got %+v, %v", m, err)
	}
	if err := decodeStored(bytes.Replace(data, []byte(`"version": 1`), []byte(`"version": 2`), 1), &m); err == nil || !strings.Contains(err.Error(), "newer cordon") {
		t.Errorf("a newer manifest: %v", err)
	}
	if a, err := readAdvice("testdata/advice-1.json"); err != nil || a.Model != "claude/opus" || len(a.Lines) != 2 {
		t.Errorf("got %+v, %v", a, err)
	}
}

// The sample has the work and check records of split work that has completed.
func TestStoredRecordsAddUpAsTheyDid(t *testing.T) {
	var h history
	var last journal.Check
	for r, err := range journal.Read("testdata/records-1") {
		if err != nil {
			t.Fatal(err)
		}
		switch e := r.Event.(type) {
		case journal.Work:
			h.add(r.Time, e)
		case journal.Check:
			last = e
		}
	}
	if h.state != Complete || h.route != policy.RouteSplit || len(h.plan) != 2 || len(h.unmerged) != 0 || h.reviews[last.Base+last.Changes].Verdict != passed {
		t.Errorf("got %+v", h)
	}
	// With other digests for the same checks, an upgrade would refuse to resume any work.
	c := check.Contract{Name: "test", Check: policy.Check{Run: []string{"sh", "-c", "make test"}}}
	if c.Digest() != last.Contract || digestOf(freezeChecks([]check.Contract{c})) != h.judged.Contract {
		t.Errorf("the digests of %q are no longer those of the sample", c.Run)
	}
}

func TestAdviceHoldsOnlyLines(t *testing.T) {
	for _, members := range []string{
		`"lines":["a"],"route":"direct"`, `"lines":["a"],"allow":["*"]`, `"lines":["a","b","c","d"]`, `"lines":["a\nb"]`, `"lines":[]`,
		`"lines":["a\u202eb"]`, `"lines":["` + strings.Repeat("a", maxAdviceLine+1) + `"]`,
	} {
		if _, err := parseAdvice([]byte(`{"version":1,"model":"m",` + members + `}`)); err == nil {
			t.Errorf("%s was taken", members)
		}
	}
	if err := new(Outcome).Adopt(); err == nil {
		t.Error("advice was adopted with no trial")
	}
}

func FuzzAdvice(f *testing.F) {
	f.Add([]byte(`{"version":1,"model":"m","lines":["a"]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		a, err := parseAdvice(data)
		if err != nil {
			return
		}
		stored, _ := json.Marshal(a)
		if again, err := parseAdvice(stored); err != nil || again.ID() != a.ID() || strings.Count(bullets(a.Lines), "\n") > maxAdviceLines {
			t.Errorf("got %+v, then %+v, %v", a, again, err)
		}
	})
}

func TestAnAgentsLinesAreMarkedAndBounded(t *testing.T) {
	var out strings.Builder
	l := newLines(&out, "builder")
	for _, piece := range []string{"a\r\nb", "\rc\x1b\n", strings.Repeat("x", maxLine+1)} {
		_, _ = l.Write([]byte(piece))
	}
	l.flush()
	if want := "builder | a\nbuilder | b\\rc\\x1b\nbuilder | " + strings.Repeat("x", maxLine) + "\nbuilder | x\n"; out.String() != want {
		t.Errorf("got %.80q", out.String())
	}
}
