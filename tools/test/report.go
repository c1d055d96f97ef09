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
	parents        map[name]bool       // they pass even if all that they hold is skipped
	failed         []string
	passed, nSkips int
}

func newReport(out io.Writer) *report {
	return &report{out: out, running: map[name][]string{}, skipped: map[string][]string{}, parents: map[name]bool{}}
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
	for i, c := range e.Test {
		if c == '/' {
			r.parents[name{e.Package, e.Test[:i]}] = true
		}
	}
	switch e.Action {
	case "pass":
		if !r.parents[name{e.Package, e.Test}] {
			r.passed++
		}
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

// summary names the skipped tests, and ends with the part that fits a screen.
func (r *report) summary() {
	reasons := slices.Sorted(maps.Keys(r.skipped))
	for _, why := range reasons {
		fmt.Fprintf(r.out, "\nSkipped for lack of %s:\n", why)
		line := " "
		for _, test := range folded(r.skipped[why]) {
			if line != " " && len(line)+len(test) >= 120 {
				fmt.Fprintln(r.out, line)
				line = " "
			}
			line += " " + test
		}
		fmt.Fprintln(r.out, line)
	}
	fmt.Fprintf(r.out, "\n%d passed, %d skipped\n", r.passed, r.nSkips)
	for _, why := range reasons {
		fmt.Fprintf(r.out, "%6d lack %s\n", len(r.skipped[why]), why)
	}
	for _, what := range r.failed {
		fmt.Fprintln(r.out, "failed:", what)
	}
}

// folded sorts names, and gives many subtests of one test as their number.
func folded(tests []string) []string {
	byTop := map[string][]string{}
	for _, test := range tests {
		top, _, _ := strings.Cut(test, "/")
		byTop[top] = append(byTop[top], test)
	}
	var names []string
	for top, subtests := range byTop {
		if len(subtests) > 3 {
			subtests = []string{fmt.Sprintf("%s/(%d subtests)", top, len(subtests))}
		}
		names = append(names, subtests...)
	}
	slices.Sort(names)
	return names
}
