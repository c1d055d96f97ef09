package testcount

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"cordon/internal/text"
)

// Limits of one report.
const (
	maxReport = 256 << 20
	maxToken  = 16 << 20 // the decoder holds one tag or text in memory
	maxDepth  = 64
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
	in := &meter{r: bufio.NewReader(r)}
	dec := xml.NewDecoder(in)
	// The meter yields ASCII, whatever encoding is declared.
	dec.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	var (
		res              Result
		test             Counts
		depth, testDepth int
	)
	for {
		in.token = 0
		tok, err := dec.Token()
		switch {
		case errors.Is(err, io.EOF) && res.Runners == nil:
			return Result{}, ErrNotJUnit
		case errors.Is(err, io.EOF):
			return res, nil
		case err != nil:
			return Result{}, fmt.Errorf("reading a JUnit report: %w", err)
		}
		switch t := tok.(type) {
		case xml.StartElement:
			name := t.Name.Local
			switch depth++; {
			case depth > maxDepth:
				return Result{}, fmt.Errorf("a JUnit report is nested deeper than %d elements", maxDepth)
			case depth == 1 && name != "testsuite" && name != "testsuites":
				return Result{}, ErrNotJUnit
			case depth == 1:
				res.Runners = []string{"junit"}
			case testDepth == 0 && name == "testcase":
				test, testDepth = caseStatus(t.Attr), depth
			case testDepth == 0 || depth != testDepth+1:
			case name == "failure" || name == "error":
				test = Counts{Failed: 1}
			case name == "skipped" && test.Failed == 0:
				test = Counts{Skipped: 1}
			}
		case xml.EndElement:
			if depth == testDepth {
				res.add(test)
				testDepth = 0
			}
			depth--
		}
	}
}

// caseStatus is the outcome of a testcase, unless a child says otherwise.
func caseStatus(attrs []xml.Attr) Counts {
	for _, a := range attrs {
		switch {
		case a.Name.Local == "status" && (a.Value == "notrun" || a.Value == "disabled" || a.Value == "skipped"):
			return Counts{Skipped: 1}
		case a.Name.Local == "name" && isScript(a.Value):
			return Counts{} // node:test's entry for a file without tests
		}
	}
	return Counts{Passed: 1}
}

// meter bounds a report and each token of it, and reduces it to printable
// ASCII: runners copy raw output into reports, and only the markup matters.
type meter struct {
	r            *bufio.Reader
	total, token int
}

// ReadByte returns the next byte; it drops NUL, which also reads UTF-16.
func (m *meter) ReadByte() (byte, error) {
	for {
		m.total++
		if m.token++; m.total > maxReport || m.token > maxToken {
			return 0, fmt.Errorf("over the limit of %s, or %s in one element", text.Size(maxReport), text.Size(maxToken))
		}
		c, err := m.r.ReadByte()
		switch {
		case err != nil:
			return 0, err
		case c == 0:
			continue
		case c > '~':
			c = '_'
		case c < ' ':
			c = ' '
		}
		return c, nil
	}
}

// Read makes a meter an io.Reader; the decoder prefers ReadByte.
func (m *meter) Read(p []byte) (n int, err error) {
	for ; n < len(p); n++ {
		if p[n], err = m.ReadByte(); err != nil {
			break
		}
	}
	return n, err
}
