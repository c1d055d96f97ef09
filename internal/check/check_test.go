package check

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cordon/internal/journal"
	"cordon/internal/policy"
)

func command(argv ...string) Contract { return Contract{Name: "test", Check: policy.Check{Run: argv}} }

func TestTemplatesAreRefusedAndFairChecksAreNot(t *testing.T) {
	for _, argv := range [][]string{
		{}, {""}, {" "}, {"TODO"}, {"<command>"}, {"{{test_command}}"}, {"${CMD}"}, {"echo", "TODO: add tests"}, {"..."},
		{"pytest", "<path/to/tests>"}, {"make", "{{ target }}"}, {"sh", "-c", "<your test command>"}, {"npm", "run", "CHANGE_ME"},
	} {
		if Validate([]Contract{command(argv...)}) == nil {
			t.Errorf("%q is taken", argv)
		}
	}
	for _, argv := range [][]string{
		{"true"}, {"go", "test", "./..."}, {"grep", "-r", "TODO"}, {"go", "list", "-f", "{{.Dir}}"}, {"grep", "<title>", "a.html"},
		{"grep", "<testsuite>", "a.xml"}, {"sh", "-c", "$CC a.c"}, {"todo-lint"},
	} {
		if err := Validate([]Contract{command(argv...)}); err != nil {
			t.Errorf("%q: %v", argv, err)
		}
	}
}

func TestTheDigestCoversEachTerm(t *testing.T) {
	seen := map[string]int{}
	for i, c := range []policy.Check{
		{}, {Run: []string{"a b"}}, {Run: []string{"a", "b"}}, {Dir: "d"}, {Env: []policy.Assignment{"A=b"}}, {Timeout: 1e9}, {Exit: 1}, {MinTests: 1},
		{OutputMustMatch: []policy.Expression{"x"}}, {JUnit: []policy.Pattern{"x"}}, {Manual: true}, {Manual: true, Description: "x"},
	} {
		contract := Contract{Check: c}
		if other, twice := seen[contract.Digest()]; twice {
			t.Errorf("%d and %d have one digest", other, i)
		}
		seen[contract.Digest()] = i
	}
}

func TestWhichResultsCount(t *testing.T) {
	c := command("make", "test")
	result := func(v journal.Verdict, edit func(*journal.Check)) Logged {
		r := journal.Check{Name: c.Name, Verdict: v, Contract: c.Digest(), Base: "b", Changes: "c"}
		if edit != nil {
			edit(&r)
		}
		return Logged{Check: r}
	}
	pass, fail := result(journal.Pass, nil), result(journal.Fail, nil)
	adHoc := func(r *journal.Check) { r.AdHoc, r.Contract = true, "other" }
	for name, tc := range map[string]struct {
		history    []Logged
		configured bool
		want       bool
	}{
		"nothing":                   {nil, true, false},
		"a pass":                    {[]Logged{fail, pass}, true, true},
		"a later failure":           {[]Logged{pass, fail}, true, false},
		"hollow":                    {[]Logged{result(journal.Hollow, nil)}, true, false},
		"a failure of other work":   {[]Logged{pass, result(journal.Fail, func(r *journal.Check) { r.Changes = "d" })}, true, true},
		"a pass on the base":        {[]Logged{result(journal.Pass, func(r *journal.Check) { r.Changes = "" })}, true, false},
		"a pass of the tests alone": {[]Logged{result(journal.Pass, func(r *journal.Check) { r.TestsOnly = true })}, true, false},
		"a borrowed name":           {[]Logged{fail, result(journal.Pass, adHoc)}, true, false},
		"a command":                 {[]Logged{result(journal.Fail, adHoc), result(journal.Pass, adHoc)}, false, true},
		"a command that fails":      {[]Logged{result(journal.Pass, adHoc), result(journal.Fail, adHoc)}, false, false},
		"a check that was removed":  {[]Logged{pass}, false, false},
	} {
		var contracts []Contract
		if tc.configured {
			contracts = append(contracts, c)
		}
		if got := (Standing{Checks: entries(tc.history, contracts, "b", "c")}).Verified(); got != tc.want {
			t.Errorf("%s: verified is %t", name, got)
		}
	}
}

func TestALinterRunsOnOneBaseOnly(t *testing.T) {
	now := journal.Check{Contract: "k", Base: "new", Changes: "c"}
	r := checking{earlier: []Logged{{Check: journal.Check{Contract: "k", Base: "old", Verdict: journal.Pass}}}}
	lint := Contract{Name: "lint", Check: policy.Check{Run: []string{"make", "lint"}}}
	if _, known := r.onBase(lint, now); !known {
		t.Error("a check that has never shown a test runs on each base")
	}
	if _, known := r.onBase(command("make", "all"), now); known {
		t.Error("a check called test is taken for a linter")
	}
	if _, known := (&checking{earlier: r.earlier, change: survey{edited: []string{"Makefile"}}}).onBase(lint, now); known {
		t.Error("a check whose script is edited is taken for a linter")
	}
	r.earlier[0].Runners = []string{"go"}
	if _, known := r.onBase(lint, now); known {
		t.Error("the counts of another base are taken")
	}
}

// matchInPieces holds a matcher against one that has all the output at once.
func matchInPieces(t *testing.T, output []byte, size int) {
	for _, pattern := range []policy.Expression{"^ab$", "ba+b", `a\s+b`, "^$"} {
		m, want := newMatcher([]policy.Expression{pattern}), false
		for piece := range slices.Chunk(output, size) {
			_, _ = m.Write(piece)
		}
		for line := range bytes.Lines(output) {
			want = want || regexp.MustCompile(string(pattern)).Match(bytes.TrimRight(line, "\r\n"))
		}
		if got := m.missing() == ""; got != want {
			t.Fatalf("%s in %q, by %d: %t", pattern, output, size, got)
		}
	}
}

func TestPatternsDoNotDependOnHowOutputIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 8))
	for range 500 {
		output := make([]byte, random.IntN(20))
		for i := range output {
			output[i] = "aabb \r\n"[random.IntN(7)]
		}
		matchInPieces(t, output, 1+random.IntN(8))
	}
	for at := 2*maxLine - 4; at <= 2*maxLine; at++ {
		matchInPieces(t, []byte(strings.Repeat("x", at)+"baab"+strings.Repeat("x", maxLine)), 1<<20)
	}
}

func FuzzMatcher(f *testing.F) {
	f.Add([]byte("a\nab\r\nb"), uint8(2))
	f.Fuzz(func(t *testing.T, output []byte, size uint8) {
		matchInPieces(t, output[:min(len(output), maxLine)], 1+int(size))
	})
}

func TestTheTailIsRedactedBeforeItIsCut(t *testing.T) {
	const secret = "0123456789abcdef"
	var end tail
	for _, piece := range []string{strings.Repeat("x", 1<<20), secret, strings.Repeat("y", MaxTail-8)} {
		_, _ = end.Write([]byte(piece))
	}
	got := end.text(strings.NewReplacer(secret, "[redacted]").Replace)
	if len(got) > MaxTail || !strings.HasPrefix(got, "edacted]y") {
		t.Fatalf("%d bytes: %.20q", len(got), got)
	}
}

func TestReportPatterns(t *testing.T) {
	c := Contract{Check: policy.Check{JUnit: []policy.Pattern{"./out", "**/TEST-*.xml", "!out/old"}}}
	for name, want := range map[string]bool{"out/a/b.xml": true, "TEST-a.xml": true, "a/b/TEST-a.xml": true, "out/old/a.xml": false, "a/out/b.xml": false, "junit.xml": false} {
		if c.isReport(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}

func TestEmptiedTestsAreHollow(t *testing.T) {
	for emptied, want := range []journal.Verdict{journal.Pass, journal.Pass, journal.Hollow} {
		r := Result{Check: journal.Check{Verdict: journal.Pass, Tests: journal.Tests{Passed: 2}}}
		if (survey{emptied: emptied}).weigh(command("pytest"), &r); r.Verdict != want {
			t.Errorf("%d of 2 emptied: %s", emptied, r.Verdict)
		}
	}
}
