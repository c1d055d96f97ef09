package ledger

import (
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
	must(t, Triage(r.dir, Decision{ID: id, Verb: Reject}))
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
		return []Entry{{Landed: f}, {Unfit: f}, {Obsolete: f}, {Stalled: true}}[pick(4)]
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

func TestWhatIsRefusedLeavesNoTrace(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(3, 3))
	for line := range 3 {
		r.write(finding(line + 1))
	}
	for range 600 {
		_, _ = r.Write(randomEntry(random, r.audit))
	}
	if !reflect.DeepEqual(r.audit, r.read()) {
		t.Fatal("the writer's state is not what a reader gets")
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
				if err = errors.Join(err, Triage(r.dir, Decision{ID: result.ID, Verb: Accept})); err != nil {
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
		"":                                     "no header",
		`{"version":2}` + "\n":                 "newer cordon",
		`{"version":1}` + "\n\x00\n":           "damaged at line 2",
		`{"version":1}` + "\n{}\n":             "damaged at line 2",
		`{"version":1}` + "\n{\"cancel\":1}\n": "damaged at line 2",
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
	if f := a.Findings[0]; phase != Done || f.Status != Closed || !f.Fix.Landed || !f.Fix.Proof.RedBefore || a.Findings[1].Status != Rejected {
		t.Fatalf("%s, %+v", phase, f)
	}
}

func FuzzStore(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(_ *testing.T, data []byte) {
		s := Store{file: os.Stdin} // for its name
		for line := range strings.Lines(string(data)) {
			if s.take([]byte(line)) == nil {
				s.audit.Next(1)
			}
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
