package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// event is a line of `go test -json`; see `go doc cmd/test2json`.
type event struct {
	Action, Package, Test, Output string
}

// name is a test, or with no test the package itself.
type name struct{ pkg, test string }

// report prints what `go test` would, and remembers the skips.
type report struct {
	out            io.Writer
	running        map[name][]string   // the output of what has not ended
	skipped        map[string][]string // the tests, by their reason
	failed         []string
	passed, nSkips int
}

func newReport(out io.Writer) *report {
	return &report{out: out, running: map[name][]string{}, skipped: map[string][]string{}}
}

func (r *report) read(events io.Reader) error {
	lines := bufio.NewScanner(events)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		var e event
		if json.Unmarshal(lines.Bytes(), &e) != nil {
			fmt.Fprintln(r.out, lines.Text())
			continue
		}
		r.take(e)
	}
	return lines.Err()
}

func (r *report) take(e event) {
	n := name{e.Package, e.Test}
	switch e.Action {
	case "build-output":
		fmt.Fprint(r.out, e.Output)
	case "output":
		if !strings.HasPrefix(e.Output, "=== ") {
			r.running[n] = append(r.running[n], e.Output)
		}
	case "pass", "fail", "skip":
		output := r.running[n]
		delete(r.running, n)
		if e.Test == "" {
			r.packageEnded(e, output)
		} else {
			r.testEnded(e, output)
		}
	}
}

func (r *report) testEnded(e event, output []string) {
	switch e.Action {
	case "pass":
		r.passed++
	case "fail":
		r.failed = append(r.failed, e.Package+" "+e.Test)
		fmt.Fprint(r.out, strings.Join(output, ""))
	case "skip":
		r.nSkips++
		why := reason(output)
		r.skipped[why] = append(r.skipped[why], e.Test)
	}
}

func (r *report) packageEnded(e event, output []string) {
	switch {
	case e.Action == "pass" && len(output) > 0:
		fmt.Fprint(r.out, output[len(output)-1])
	case e.Action == "fail":
		// A panic or a time-out leaves its words with a test that never ends.
		for n, left := range r.running {
			if n.pkg == e.Package {
				fmt.Fprint(r.out, strings.Join(left, ""))
			}
		}
		fmt.Fprint(r.out, strings.Join(output, ""))
		r.failed = append(r.failed, e.Package)
	}
}

var logged = regexp.MustCompile(`^\s+\S+\.go:\d+: (?:missing dependency: )?(.*)`)

// reason is the first line of the last thing that a test logged.
func reason(output []string) string {
	for _, line := range slices.Backward(output) {
		if m := logged.FindStringSubmatch(line); m != nil {
			return m[1]
		}
	}
	return "no reason given"
}

func (r *report) summary() {
	if r.nSkips > 0 {
		fmt.Fprintln(r.out, "\nSkipped, and so not shown to work here:")
	}
	for _, why := range slices.Sorted(maps.Keys(r.skipped)) {
		fmt.Fprintf(r.out, "\n  lacking %s (%d)\n", why, len(r.skipped[why]))
		line := "   "
		for _, test := range slices.Sorted(slices.Values(r.skipped[why])) {
			if len(line) > 3 && len(line)+len(test) >= 100 {
				fmt.Fprintln(r.out, line)
				line = "   "
			}
			line += " " + test
		}
		fmt.Fprintln(r.out, line)
	}
	fmt.Fprintf(r.out, "\n%d passed, %d skipped, counting subtests\n", r.passed, r.nSkips)
	for _, what := range r.failed {
		fmt.Fprintln(r.out, "failed:", what)
	}
}
