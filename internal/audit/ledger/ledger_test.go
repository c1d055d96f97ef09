package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type rig struct {
	*Store
	t   testing.TB
	dir string
}

func openRig(t testing.TB, dir string) *rig {
	s, err := OpenStore(dir)
	must(t, err)
	t.Cleanup(s.Close)
	return &rig{s, t, dir}
}

// newRig has one pass, whose auditor is running as D-0002.
func newRig(t testing.TB) *rig {
	dir := t.TempDir()
	_, err := Create(dir, Header{Commit: strings.Repeat("a", 40), Box: "default"})
	must(t, err)
	r := openRig(t, dir)
	d := r.write(Entry{Start: &Envelope{Role: Planner}})
	r.write(Entry{Dispatch: d, Report: &Report{Verb: VerbPass, Title: "all", Paths: []string{"."}}})
	r.write(Entry{Dispatch: d, Receipt: &Receipt{}})
	r.write(Entry{Start: &Envelope{Role: Auditor, Target: "P-0001"}})
	return r
}

func (r *rig) write(e Entry) string {
	r.t.Helper()
	result, err := r.Write(e)
	must(r.t, err)
	return result.ID
}

func (r *rig) read() *Audit {
	r.t.Helper()
	a, err := Read(r.dir)
	must(r.t, err)
	return a
}

func finding(line int) Entry {
	return Entry{Dispatch: "D-0002", Report: &Report{Verb: VerbFinding, Claim: &Claim{
		Title: fmt.Sprint("bug ", line), Severity: Minor, Locator: Locator{"a.go", line, line}, Quote: "x",
	}}}
}

func TestEachRoleHasOnlyItsOwnVerbs(t *testing.T) {
	want := map[Role]string{
		Planner: "pass refusal", Auditor: "finding coverage refusal", Remediator: "finding fix dispute refusal",
		Verifier: "verdict refusal", Person: "accept reject defer", Supervisor: "",
	}
	for role, verbs := range want {
		var got []string
		for _, rule := range Verbs() {
			if _, err := Permit(role, rule.Verb); err == nil {
				got = append(got, string(rule.Verb))
			}
		}
		if strings.Join(got, " ") != verbs {
			t.Errorf("the %s may use %v", role, got)
		}
	}
}

func TestAFixOfAFindingRejectedMeanwhileDoesNotCount(t *testing.T) {
	r := newRig(t)
	id := r.write(finding(1))
	r.write(Entry{Triage: &Decision{ID: id, Verb: Accept}})
	d := r.write(Entry{Start: &Envelope{Role: Remediator, Target: id}})
	r.write(Entry{Dispatch: d, Report: &Report{Verb: VerbFix, Target: id}})
	openRig(t, r.dir).write(Entry{Triage: &Decision{ID: id, Verb: Reject}})
	r.write(Entry{Dispatch: d, Receipt: &Receipt{}, Fix: &Fix{Dispatch: d}})
	if a := r.read(); a.Findings[0].Status != Rejected || a.Findings[0].Fix != nil || a.Dispatch(d).Met {
		t.Fatalf("%+v", a.Findings[0])
	}
}

// randomEntry is as often wrong as right.
func randomEntry(random *rand.Rand, a *Audit) Entry {
	pick := func(n int) int { return random.IntN(n) }
	f, d := fmt.Sprint("F-000", 1+pick(3)), a.Dispatches[max(0, len(a.Dispatches)-1-pick(2))]
	switch rule := Verbs()[pick(len(Verbs()))]; pick(10) {
	case 0, 1:
		return Entry{Start: &Envelope{Role: AgentRoles()[pick(4)], Target: f}}
	case 2, 3:
		return Entry{Dispatch: d.ID, Receipt: &Receipt{Failure: []string{"", "", "exit"}[pick(3)]}, Fix: &Fix{Dispatch: d.ID, Proof: &Proof{RedBefore: pick(3) > 0, GreenAfter: pick(3) > 0}}}
	case 4:
		return Entry{Triage: &Decision{ID: f, Verb: []Verb{Accept, Accept, Accept, rule.Verb}[pick(4)]}}
	case 5:
		return []Entry{{Landing: f}, {Landed: f}, {Unfit: f}, {Obsolete: f}, {Stalled: true}}[pick(5)]
	default:
		return Entry{Dispatch: d.ID, Report: &Report{
			Verb: []Verb{VerbFix, VerbVerdict, rule.Verb}[pick(3)], Target: []string{d.Target, f}[pick(2)], Verdict: []Status{Closed, Reopened}[pick(2)], Text: "why",
		}}
	}
}

func TestNoSequenceClosesAFindingOutOfTurn(t *testing.T) {
	closed := 0
	for seed := range uint64(40) {
		r, random := newRig(t), rand.New(rand.NewPCG(seed, 1))
		for line := range 3 {
			e := finding(line + 1)
			e.Report.Claim.Reproduce = strings.Repeat("false", line%2)
			r.write(e)
		}
		for range 1500 {
			// Write would spend its time on syncing.
			_, _ = r.audit.apply(randomEntry(random, r.audit))
		}
		for _, f := range r.audit.Findings {
			if f.Status != Closed {
				continue
			}
			closed++
			verdict, fixed := f.History[len(f.History)-1], slices.ContainsFunc(f.History, func(s Step) bool { return s.Status == Fixed })
			accepted := slices.ContainsFunc(f.History, func(s Step) bool { return s.Status == Accepted && s.By == Person })
			if !accepted || !fixed || verdict.By != Verifier || verdict.Dispatch == f.Fix.Dispatch || r.audit.Dispatch(f.Fix.Dispatch).Receipt.Failure != "" ||
				f.Reproduce != "" && (!f.Fix.Proof.RedBefore || !f.Fix.Proof.GreenAfter) {
				t.Fatalf("seed %d closed %+v", seed, f)
			}
		}
	}
	if closed < 5 {
		t.Fatalf("only %d findings were ever closed", closed)
	}
}

// The lines are made as Write makes them, without its syncs.
func TestAReaderGetsTheStateOfTheWriter(t *testing.T) {
	seen := map[Status]bool{}
	for seed := range uint64(20) {
		r, random := newRig(t), rand.New(rand.NewPCG(seed, 3))
		for line := range 3 {
			r.write(finding(line + 1))
		}
		reader := &Store{file: r.file, audit: r.read()}
		for range 600 {
			e, d := randomEntry(random, r.audit), r.audit.Dispatches[random.IntN(len(r.audit.Dispatches))]
			switch random.IntN(30) {
			case 0:
				e = finding(1 + random.IntN(9))
				e.Dispatch, e.Report.Claim.Kind, e.Report.Claim.Title = d.ID, "one \xff", fmt.Sprint(random.IntN(3))
			case 1:
				e = []Entry{{Dispatch: d.ID, Logged: true}, {Dispatch: d.ID, Launch: &Launch{Run: "r"}}, {Triage: &Decision{ID: "C1", Verb: Defer}}}[random.IntN(3)]
			}
			when := now()
			r.was.remember(r.audit)
			if result, err := r.apply(e, when); err == nil && !result.Repeat {
				line, err := json.Marshal(r.was.since(r.audit, when))
				must(t, errors.Join(err, reader.take(line)))
			}
			for _, f := range r.audit.Findings {
				seen[f.Status] = true
			}
		}
		if r.audit.index = (index{}); !reflect.DeepEqual(r.audit, reader.audit) {
			t.Fatalf("seed %d: the writer's state is not what a reader gets", seed)
		}
	}
	if len(seen) != len(Statuses()) {
		t.Fatalf("the findings were only ever %v", seen)
	}
}

func TestEntriesAreWrittenAllOrNone(t *testing.T) {
	r := newRig(t)
	if _, err := r.Write(finding(1), Entry{Landed: "F-0001"}); !errors.Is(err, ErrOvertaken) {
		t.Fatal(err)
	}
	id := r.write(finding(2))
	if a := r.read(); id != "F-0001" || len(a.Findings) != 1 {
		t.Fatalf("%s, %+v", id, a.Findings)
	}
}

// Today's rules would refuse this title, link the second finding, and make no class of two.
func TestWhatOtherRulesWroteReadsAsItWasWritten(t *testing.T) {
	r := newRig(t)
	long, when := *finding(1).Report.Claim, now()
	long.Title = strings.Repeat("long ", maxTitle)
	filed := findingEffect{Claim: &long, Dispatch: "D-0002", Steps: []Step{{Status: Reported}}, standing: standing{Status: Reported, Class: "C-0001"}}
	first, second := filed, filed
	first.ID, second.ID = "F-0001", "F-0002"
	must(t, r.append(effect{Time: when, Classes: []classEffect{{"C-0001", "old"}}, Findings: []findingEffect{first, second}}))
	r = openRig(t, r.dir)
	r.write(finding(5))
	r.write(Entry{Triage: &Decision{ID: "C-0001", Verb: Accept}})
	if f := r.read().Findings; f[0].Title != long.Title || f[1].Status != Accepted || f[2].Status != Reported {
		t.Fatalf("%+v %+v %+v", f[0], f[1], f[2])
	}
}

func TestWritersTakeTurns(t *testing.T) {
	r := newRig(t)
	var writers sync.WaitGroup
	for range 4 {
		own := openRig(t, r.dir)
		writers.Go(func() {
			for line := range 15 {
				result, err := own.Write(finding(line + 1))
				_, late := own.Write(Entry{Triage: &Decision{ID: result.ID, Verb: Accept}})
				if err = errors.Join(err, late); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	a := r.read()
	if len(a.Findings) != 15 || slices.ContainsFunc(a.Findings, func(f *Finding) bool { return f.Status != Accepted || len(f.History) != 2 }) {
		t.Fatalf("%d findings, the first %+v", len(a.Findings), a.Findings[0])
	}
}

func TestALineCutAnywhereIsWrittenOnceMore(t *testing.T) {
	r := newRig(t)
	before := r.size
	r.write(finding(1))
	whole, err := os.ReadFile(fileOf(r.dir, 1))
	must(t, err)
	for cut := len(whole); cut >= int(before); cut -= 7 {
		must(t, os.WriteFile(fileOf(r.dir, 1), whole[:cut], 0o600))
		if got := len(r.read().Findings) == 1; got != (cut == len(whole)) {
			t.Fatalf("cut at %d, the finding is there: %v", cut, got)
		}
		openRig(t, r.dir).write(finding(1))
		if n := len(r.read().Findings); n != 1 {
			t.Fatalf("cut at %d, there are %d findings", cut, n)
		}
	}
}

func TestUnreadableAuditsAreNamed(t *testing.T) {
	for content, want := range map[string]string{
		"":                           "no header",
		`{"version":2}` + "\n":       "newer cordon",
		`{"version":1}` + "\n\x00\n": "damaged at line 2",
		`{"version":1}` + "\n{}\n":   "damaged at line 2",
		`{"version":1}` + "\n" + `{"time":"2030-01-01T00:00:00Z","findings":[{"id":"F-0002"}]}` + "\n": `"F-0002" does not fit`,
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(fileOf(dir, 1), []byte(content), 0o600))
		if _, err := Read(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", content, err)
		}
	}
	if _, err := Read(t.TempDir() + "/none"); !errors.Is(err, ErrNone) {
		t.Error(err)
	}
}

func sample(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/v1.jsonl")
	must(t, err)
	return data
}

func TestTheSampleOfVersion1Opens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(fileOf(dir, 1), sample(t), 0o600))
	a, err := Read(dir)
	must(t, err)
	phase, _ := a.Next(20)
	if f := a.Findings[0]; phase != Done || f.Status != Closed || !f.Fix.Landed || !f.Fix.Proof.RedBefore || a.Findings[1].Status != Rejected ||
		a.Findings[3].DuplicateOf != "F-0002" || len(a.Class("C-0001").Findings) != 3 || a.Passes[0].Skipped != "overflow" || a.Spent() != (Spent{Runs: 4, TimeMS: 607}) {
		t.Fatalf("%s, %+v", phase, f)
	}
}

func FuzzStore(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(_ *testing.T, data []byte) {
		s := Store{file: os.Stdin} // for its name
		for line := range strings.Lines(string(data)) {
			if s.take([]byte(line)) != nil {
				return
			}
			s.audit.Next(1)
			s.audit.indexed()
		}
	})
}

func FuzzLocatorAndQuote(f *testing.F) {
	f.Add("a:b.go:1-2", "one  two", []byte("\ufeffone\r\ntwo\r\n"))
	f.Fuzz(func(t *testing.T, at, quote string, content []byte) {
		c := Claim{Quote: quote}
		if c.Locator.UnmarshalText([]byte(at)) != nil {
			return
		}
		var again Locator
		if again.UnmarshalText([]byte(c.Locator.String())) != nil || again != c.Locator {
			t.Fatalf("%v came back as %v", c.Locator, again)
		}
		if s := NewSource(content); s.Resolve(&c) == nil && s.find(flatten(quote)) == 0 {
			t.Fatal("a quote that is not there was taken")
		}
	})
}

func TestAQuoteMustBeOnItsLines(t *testing.T) {
	source := NewSource([]byte("\ufeffif a {\r\n\r\n\treturn  b\r\n} // caf\xe9"))
	for _, c := range []struct {
		line, end int
		quote     string
		ok        bool
	}{
		{1, 1, "if a {", true}, {1, 3, "a {\n  return b", true}, {4, 4, "caf\ufffd", true}, {3, 3, "return b", true},
		{1, 2, "return b", false}, {3, 3, "returnb", false}, {2, 2, " ", false}, {4, 5, "}", false}, {1, 1, "IF", false},
	} {
		claim := Claim{Locator: Locator{"a", c.line, c.end}, Quote: c.quote}
		if err := source.Resolve(&claim); (err == nil) != c.ok || (claim.SourceSHA256 != "") != c.ok {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestDrifts(t *testing.T) {
	root := t.TempDir()
	var findings []*Finding
	var want []Drift
	for content, drift := range map[string]Drift{"bug\n": Same, "bug\nmore\n": Edited, "more\nbug\n": Shifted, "fine\n": Gone} {
		must(t, os.WriteFile(filepath.Join(root, string(drift)), []byte(content), 0o600))
		want = append(want, drift)
	}
	must(t, os.Symlink("same", root+"/link"))
	for _, path := range append(slices.Clone(want), "link", "no/such") {
		findings = append(findings, &Finding{Claim: Claim{Locator: Locator{string(path), 1, 1}, Quote: "bug", SourceSHA256: SHA256([]byte("bug\n"))}})
	}
	if got := Drifts(root, findings); !slices.Equal(got, append(want, Gone, Gone)) {
		t.Fatalf("got %v for %v", got, want)
	}
}
