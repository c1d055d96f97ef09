package testcount

import (
	"bufio"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestRealReports(t *testing.T) {
	outputs := fixtures(t, ".txt")
	for name, report := range fixtures(t, ".xml") {
		got, err := ReadJUnit(strings.NewReader(report))
		if err != nil || got.Counts != project(name) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
		if both := readAll(outputs[name]).WithReports(got); both.Counts != project(name) || both.AtLeast {
			t.Errorf("%s with its output: got %+v", name, both)
		}
	}
}

func TestReportsAsSaved(t *testing.T) {
	const report = `<testsuite tests="9"><testcase name="é"/><testcase><skipped/></testcase></testsuite>`
	for _, doc := range []string{
		`<!DOCTYPE a [<!ENTITY e "><testcase/>"><!-- ' -->]>` + strings.Replace(report, "</", "&e;<![CDATA[<testcase/>]]]><!--><testcase/>--></", 1),
		strings.NewReplacer("<t", "<j:t", "</t", "</j:t", `"é"`, "'/>"+strings.Repeat(`"`, 1<<20)+"' ").Replace(report),
		"\ufeff" + report + "\r\n",
		`<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.ReplaceAll(report, "é", "\xe9\x1b"),
		"\xff\xfe" + strings.Join(strings.Split(report, ""), "\x00"),
	} {
		if got, err := ReadJUnit(strings.NewReader(doc)); err != nil || got.Counts != (Counts{1, 0, 1}) {
			t.Errorf("%.200q: got %+v, %v", doc, got, err)
		}
	}
}

func TestBadReports(t *testing.T) {
	for _, c := range [][2]string{
		{"", "not a JUnit report"},
		{"<project><testcase/></project>", "not a JUnit report"},
		{"<testsuite><testcase/>", "unexpected EOF"},
		{"<testsuite><testcase></testsuite>", "not the open one"},
		{"<testsuite><testcase <testcase/></testsuite>", "has no end"},
		{"<testsuite/><!-- ", "unexpected EOF"},
		{strings.Repeat("<testsuite>", maxDepth+1), "deeper"},
	} {
		if got, err := ReadJUnit(strings.NewReader(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) || got.Executed() > 0 {
			t.Errorf("%.60q: got %+v, %v", c[0], got, err)
		}
	}
}

func TestIsReport(t *testing.T) {
	for name, want := range map[string]bool{
		"junit.xml": true, "a/target/surefire-reports/TEST-A.xml": true, "build/test-results/test/TEST-A.xml": true,
		"pom.xml": false, "TEST-A.xml": false, "target/failsafe-reports/failsafe-summary.xml": false,
	} {
		if IsReport(name) != want {
			t.Errorf("IsReport(%q) is %v", name, !want)
		}
	}
}

func FuzzReadJUnit(f *testing.F) {
	f.Add(`<testsuites><testcase status="notrun"/><testcase><failure/></testcase></testsuites>`)
	f.Fuzz(func(t *testing.T, doc string) {
		if got, _ := ReadJUnit(strings.NewReader(doc)); got.Executed()+got.Skipped > strings.Count(doc, "<") {
			t.Fatalf("more tests than elements: %+v", got)
		}
	})
}

func TestAReportHasALimit(t *testing.T) {
	m := markup{r: bufio.NewReader(strings.NewReader("<testsuite/>")), read: maxReport - 5}
	if _, err := m.next(); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Fatal(err)
	}
}

// FuzzMarkup holds the scanner against encoding/xml, on what that takes for well formed.
func FuzzMarkup(f *testing.F) {
	f.Add(`<?xml version="1.0"?><a x = '>' b:y="/"><!-- <c> --><![CDATA[<d>]]><e:f/></a >`)
	f.Fuzz(func(t *testing.T, doc string) {
		var want, got []string
		for dec := xml.NewDecoder(strings.NewReader(doc)); ; {
			token, err := dec.Token()
			if errors.Is(err, io.EOF) {
				break
			}
			switch token := token.(type) {
			case nil, xml.Directive: // it takes more for a directive than XML does
				return
			case xml.StartElement:
				want = append(want, token.Name.Local[strings.LastIndexByte(token.Name.Local, ':')+1:])
			}
		}
		if len(doc) > maxWord || len(want) > maxDepth || strings.Contains(doc, "\x00") {
			return
		}
		for m := (markup{r: bufio.NewReader(strings.NewReader(doc))}); ; {
			next, err := m.next()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatal(err)
			}
			if next.opens {
				got = append(got, next.element)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
