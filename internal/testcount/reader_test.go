package testcount

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func readAll(out string) Result {
	r := NewReader()
	_, _ = r.Write([]byte(out))
	return r.Result()
}

// fixtures returns the recorded files with an extension, by "format/case".
func fixtures(tb testing.TB, ext string) map[string]string {
	tb.Helper()
	names, err := filepath.Glob("testdata/*/*" + ext)
	if err != nil || len(names) == 0 {
		tb.Fatalf("no fixtures: %v", err)
	}
	all := map[string]string{}
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			tb.Fatal(err)
		}
		all[strings.TrimSuffix(strings.TrimPrefix(name, "testdata/"), ext)] = string(data)
	}
	return all
}

// project is what the project of a fixture's case really ran.
func project(name string) Counts {
	return map[string]Counts{
		"pass": {2, 0, 0}, "cached": {2, 0, 0}, "fail": {0, 1, 0}, "skip": {0, 0, 2},
		"mixed": {3, 1, 2}, "subtests": {0, 0, 4}, "npm-make": {5, 1, 2},
	}[filepath.Base(name)]
}

func TestRealRunners(t *testing.T) {
	terse := map[string]Counts{ // output that names no passing test
		"go-plain/pass": {1, 0, 0}, "go-plain/cached": {1, 0, 0}, "go-plain/skip": {1, 0, 0}, "go-v/list": {1, 0, 0},
		"go-plain/fail": {0, 1, 0}, "go-plain/mixed": {0, 1, 0}, "go-v/fail": {0, 1, 0},
		"gradle4/pass": {1, 0, 0}, "gradle4/skip": {1, 0, 0}, "gradle9/pass": {1, 0, 0}, "gradle9/skip": {1, 0, 0},
	}
	for name, out := range fixtures(t, ".txt") {
		want, atLeast := terse[name]
		if !atLeast {
			want = project(name)
		}
		runner, _, _ := strings.Cut(strings.TrimRight(filepath.Dir(name), "49"), "-")
		runners := []string{runner}
		switch {
		case runner == "several":
			runners = []string{"node", "pytest", "unittest"}
		case runner != "node" && strings.Contains(name, "-tap/"):
			runners = []string{"tap"}
		case name == "pytest-qq/none": // prints nothing
			runners = nil
		}
		if got := readAll(out); got.Counts != want || got.AtLeast != atLeast || !slices.Equal(got.Runners, runners) {
			t.Errorf("%s: got %+v, want %+v from %v, at least: %v", name, got, want, runners, atLeast)
		}
	}
}

func eachLine(out, format string) string {
	var b strings.Builder
	for line := range strings.Lines(out) {
		fmt.Fprintf(&b, format, strings.TrimSuffix(line, "\n"))
	}
	return b.String()
}

func TestDecorationChangesNothing(t *testing.T) {
	for name, out := range fixtures(t, ".txt") {
		want := readAll(out)
		for _, format := range []string{
			"%s\r\n", "\x1b[1;32m%s\x1b(B\x1b[m\n", "\x1b]8;;file:///a\x1b\\%s\x1b]8;;\a\n", "working\r\x1b[K%s\n",
			"@app/web:test: %s\n", "packages/a test: %s\n", "[unit] %s\n", "web-1  | %s\n",
		} {
			if got := readAll(eachLine(out, format)); !reflect.DeepEqual(got, want) {
				t.Errorf("%s as %q: got %+v, want %+v", name, format, got, want)
			}
		}
	}
}

func TestRunsAddUp(t *testing.T) {
	all := fixtures(t, ".txt")
	for a := range all {
		for b := range all {
			if !strings.HasSuffix(a, "/mixed") || !strings.HasSuffix(b, "/mixed") {
				continue
			}
			want := readAll(all[a])
			want.Add(readAll(all[b]))
			if got := readAll(all[a] + all[b]); got.Counts != want.Counts {
				t.Errorf("%s then %s: got %+v, want %+v", a, b, got, want)
			}
			var mixed strings.Builder
			x, y := strings.Split(all[a], "\n"), strings.Split(all[b], "\n")
			for i := range max(len(x), len(y)) {
				if i < len(x) {
					mixed.WriteString("a:test: " + x[i] + "\n")
				}
				if i < len(y) {
					mixed.WriteString("b:test: " + y[i] + "\n")
				}
			}
			if got := readAll(mixed.String()); got.Counts != want.Counts {
				t.Errorf("%s amid %s: got %+v, want %+v", a, b, got, want)
			}
		}
	}
}

func TestAwkwardOutput(t *testing.T) {
	for out, want := range map[string]Counts{
		"note: no newline--- SKIP: TestA (0.00s)\nPASS\nok  \tx\t0.1s\n":                                       {0, 0, 1},
		"--- SKIP: TestA (0.00s)\n        --- PASS: TestQuoted (0.00s)\n":                                      {0, 0, 1},
		"--- FAIL: TestA (0.00s)\n    --- PASS: TestA/a (0.00s)\n":                                             {1, 1, 0},
		"--- FAIL: TestA (0.00s)\n    --- FAIL: TestA/a (0.00s)\n    --- FAIL: TestA/b (0.00s)\n":              {0, 2, 0},
		"--- PASS: TestA (0.00s)\nok  \ta\t0.1s\nok  \tb\t0.1s [no tests to run]\n?   \tc\t[no test files]\n":  {1, 0, 0},
		"1..2\nok 1 - a \\# SKIP\nnot ok 2 # TODO later\n":                                                     {1, 0, 1},
		"    ok 1 # skip\n    1..1\nok 1 - parent\n1..1\n":                                                     {0, 0, 1},
		"▶ a.test.js\n  ✔ t (1ms)\n✔ a.test.js (2ms)\nℹ suites 1\nℹ pass 1\nℹ duration_ms 3\n":                 {1, 0, 0},
		"✔ test/a.test.js (2ms)\n✔ index.js (1ms)\nℹ suites 0\nℹ pass 2\nℹ duration_ms 3\n":                    {1, 0, 0},
		"Ran 4 tests in 0.1s\n\nFAILED (errors=1, expected failures=1)":                                        {2, 1, 1},
		"== 2 passed, 1 xfailed, 3 warnings, 1 error in 65.20s (0:01:05) ==":                                   {2, 1, 1},
		"Tests: 1, Assertions: 0, Warnings: 1.":                                                                {0, 0, 1},
		"1: 5 passed in 0.1s\n1/1 Test #1: py ....   Passed    0.01 sec":                                       {1, 0, 0},
		"> Task :a:test SKIPPED\n> Task :b:test FROM-CACHE\n> Task :cleanTest\n":                               {},
		"99999999999999999999999 passed in 0.1s\n99999999999999999999999 passed in 0.1s":                       {maxCount, 0, 0},
		strings.Repeat("x", 1<<20) + "--- PASS: TestAfterAnEndlessLine (0.00s)\n" + strings.Repeat("y\n", 999): {1, 0, 0},
	} {
		if got := readAll(out); got.Counts != want {
			t.Errorf("%.200q: got %+v, want %+v", out, got, want)
		}
	}
}

func TestHollow(t *testing.T) {
	all := fixtures(t, ".txt")
	for _, c := range []struct {
		argv, out string
		hollow    bool
	}{
		{"go test ./...", all["go-v/pass"], false},
		{"go test ./...", all["go-v/skip"], true},
		{"go test -list . ./...", all["go-v/list"], true},
		{"go test -v=false ./...", all["go-plain/pass"], false},
		{"make test", all["go-plain/pass"], false},
		{"make test", all["go-plain/nofiles"], true},
		{"make test", all["jest/none"] + all["mocha/pass"], false},
		{"npm test", all["node-tap/none"], true},
		{"npm test", "\n> a@1.0.0 test\n> jest --ci\n\n", true},
		{"npx jest", "", true},
		{"npm run lint", "> a@1.0.0 lint\n> eslint test\n", false},
		{"lint", "ok\nOK\nok 1 file\n0 errors in 0.5s\n2 files\n  3 pending\nTests: all good\n", false},
	} {
		if got := readAll(c.out).Hollow(strings.Fields(c.argv)); got != c.hollow {
			t.Errorf("%s printing %.200q: hollow is %v", c.argv, c.out, got)
		}
	}
}

func chunked(out []byte, rng *rand.Rand) Result {
	r := NewReader()
	for limit := 1 << rng.IntN(15); len(out) > 0; {
		n := min(1+rng.IntN(limit), len(out))
		_, _ = r.Write(out[:n])
		out = out[n:]
	}
	return r.Result()
}

func TestChunkingChangesNothing(t *testing.T) {
	for name, out := range fixtures(t, ".txt") {
		rng := rand.New(rand.NewPCG(1, uint64(len(out))))
		for range 8 {
			long := out + "--- PASS: Test" + strings.Repeat("a", rng.IntN(6*halfLine)) + " (0.00s)\n"
			if got, want := chunked([]byte(long), rng), readAll(long); !reflect.DeepEqual(got, want) {
				t.Fatalf("%s: got %+v, want %+v", name, got, want)
			}
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	pad := strings.Repeat("x", 900)
	for _, format := range []string{
		"%d" + pad,
		"p%d:test: --- PASS: Test" + pad + " (0.00s)\n",
		`{"Action":"run","Package":"p","Test":"Test%d` + pad + "\"}\n",
	} {
		r, start := NewReader(), heap()
		for i := range 40_000 {
			fmt.Fprintf(r, format, i)
		}
		if grown := heap() - start; grown > 8<<20 {
			t.Errorf("%.30q: holds %d bytes", format, grown)
		}
		runtime.KeepAlive(r)
	}
}

func FuzzReader(f *testing.F) {
	for name, out := range fixtures(f, ".txt") {
		if strings.HasSuffix(name, "/skip") {
			f.Add([]byte(out), uint64(1))
		}
	}
	f.Fuzz(func(t *testing.T, out []byte, seed uint64) {
		want := readAll(string(out))
		if min(want.Passed, want.Failed, want.Skipped) < 0 || want.Counts != (Counts{}) && want.Runners == nil {
			t.Fatalf("impossible: %+v", want)
		}
		if got := chunked(out, rand.New(rand.NewPCG(seed, 0))); !reflect.DeepEqual(got, want) {
			t.Fatalf("in chunks %+v, whole %+v", got, want)
		}
	})
}

func BenchmarkReader(b *testing.B) {
	var runners string
	for _, out := range fixtures(b, ".txt") {
		runners += out
	}
	for _, c := range [][2]string{
		{"runners", runners}, {"log", "level=info msg=\"request served\" path=/api/v1/items status=200\n"},
		{"endless", "x"}, {"yes", "y\n"}, {"numbers", "12345678\n"},
	} {
		b.Run(c[0], func(b *testing.B) {
			chunk, r := bytes.Repeat([]byte(c[1]), 1+32<<10/len(c[1])), NewReader()
			b.SetBytes(int64(len(chunk)))
			for b.Loop() {
				_, _ = r.Write(chunk)
			}
		})
	}
}
