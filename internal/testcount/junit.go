package testcount

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

// ErrNotJUnit is returned for a document that is not a JUnit report.
var ErrNotJUnit = errors.New("not a JUnit report")

// Reports returns the usual places of JUnit reports, as slash-separated
// patterns in which a leading "**/" stands for any directories. Only a file
// that the run itself wrote is evidence of that run.
func Reports() []string {
	return []string{
		"**/surefire-reports/TEST-*.xml",
		"**/failsafe-reports/TEST-*.xml",
		"**/test-results/*/TEST-*.xml",
		"**/test-results/*.xml",
		"**/test-reports/*.xml",
		"**/junit*.xml",
		"**/*.junit.xml",
		"**/test-results.xml",
	}
}

// IsReport reports whether the slash-separated name matches one of Reports.
func IsReport(name string) bool {
	if !strings.HasSuffix(name, ".xml") {
		return false
	}
	parts := strings.Split(name, "/")
	for _, p := range Reports() {
		n := strings.Count(p, "/")
		if n > len(parts) {
			continue
		}
		if ok, _ := path.Match(strings.TrimPrefix(p, "**/"), strings.Join(parts[len(parts)-n:], "/")); ok {
			return true
		}
	}
	return false
}

// ReadJUnit counts the testcase elements of a JUnit XML report. The totals in
// attributes are ignored: runners disagree on what they include.
func ReadJUnit(r io.Reader) (Result, error) {
	doc := markup{r: bufio.NewReader(r)}
	var (
		res              Result
		test             Counts
		depth, testDepth int
	)
	for {
		t, err := doc.next()
		switch {
		case errors.Is(err, io.EOF) && res.Runners == nil:
			return Result{}, ErrNotJUnit
		case errors.Is(err, io.EOF):
			return res, nil
		case err != nil:
			return Result{}, fmt.Errorf("reading a JUnit report: %w", err)
		}
		if t.opens {
			switch depth++; {
			case depth == 1 && t.element != "testsuite" && t.element != "testsuites":
				return Result{}, ErrNotJUnit
			case depth == 1:
				res.Runners = []string{"junit"}
			case testDepth == 0 && t.element == "testcase":
				test, testDepth = caseStatus(t), depth
			case testDepth == 0 || depth != testDepth+1:
			case t.element == "failure" || t.element == "error":
				test = Counts{Failed: 1}
			case t.element == "skipped" && test.Failed == 0:
				test = Counts{Skipped: 1}
			}
		}
		if t.shuts {
			if depth == testDepth {
				res.add(test)
				testDepth = 0
			}
			depth--
		}
	}
}

// caseStatus is the outcome of a testcase, unless a child says otherwise.
func caseStatus(t tag) Counts {
	switch {
	case t.status == "notrun" || t.status == "disabled" || t.status == "skipped":
		return Counts{Skipped: 1}
	case isScript(t.name):
		return Counts{} // node:test's entry for a file without tests
	}
	return Counts{Passed: 1}
}
