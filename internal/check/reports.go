package check

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"cordon/internal/box"
	"cordon/internal/fsx"
	"cordon/internal/policy"
	"cordon/internal/testcount"
)

// The most that is read of one run's JUnit reports.
const (
	maxReports     = 20_000
	maxReportBytes = 512 << 20
)

// reports are the files in a check's box that may be JUnit reports.
type reports map[string]fsx.Stat

// isReport goes by the contract's patterns, or else by where runners put theirs.
func (c Contract) isReport(name string) bool {
	if len(c.JUnit) == 0 {
		return testcount.IsReport(name)
	}
	named := func(negated bool) bool {
		return slices.ContainsFunc(c.JUnit, func(p policy.Pattern) bool {
			pattern, not := strings.CutPrefix(string(p), "!")
			return not == negated && covers(strings.Split(path.Clean(pattern), "/"), strings.Split(name, "/"))
		})
	}
	return named(false) && !named(true)
}

// covers reports whether a pattern names a path, or a directory above it.
func covers(pattern, names []string) bool {
	reached := make([]bool, len(names)+1) // by how many names have been matched
	reached[0] = true
	for _, part := range pattern {
		next := make([]bool, len(reached))
		for n := range next {
			if part == "**" || part == "." {
				next[n] = reached[n] || part == "**" && n > 0 && next[n-1]
			} else if n > 0 && reached[n-1] {
				next[n], _ = path.Match(part, names[n-1])
			}
		}
		reached = next
	}
	return slices.Contains(reached, true)
}

func (c Contract) listReports(s *box.Session) (reports, error) {
	top, err := s.Layer()
	if top == nil {
		return nil, err
	}
	defer top.Close()
	found := reports{}
	err = top.Walk(func(name string, st fsx.Stat, _ error) error { // what cannot be read is no report
		if st.Kind == fsx.File && c.isReport(name) {
			found[name] = st
		}
		if len(found) > maxReports {
			return fmt.Errorf("there are more than %d JUnit reports", maxReports)
		}
		return nil
	})
	return found, err
}

// readReports sums the reports that have been written since before was listed. One
// that came with the change, the base or a setup step says nothing of this run.
func (c Contract) readReports(s *box.Session, before reports) (sum testcount.Result, err error) {
	now, err := c.listReports(s)
	maps.DeleteFunc(now, func(name string, st fsx.Stat) bool { return before[name] == st })
	if err != nil || len(now) == 0 {
		return sum, err
	}
	top, err := s.Layer()
	if err != nil {
		return sum, err
	}
	defer top.Close()
	tree, room := fsx.NewTree(top), int64(maxReportBytes)
	defer tree.Reset()
	var unread error
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if room -= now[name].Size; room < 0 {
			return sum, fmt.Errorf("its JUnit reports have more than %d bytes", maxReportBytes)
		}
		if one, err := readReport(tree, name); err == nil {
			sum.Add(one)
		} else if len(c.JUnit) > 0 && path.Ext(name) == ".xml" {
			unread = cmp.Or(unread, fmt.Errorf("its report %s cannot be read: %w", name, err))
		}
	}
	return sum, unread
}

func readReport(tree *fsx.Tree, name string) (testcount.Result, error) {
	content, err := tree.Open(name)
	if err != nil {
		return testcount.Result{}, err
	}
	defer content.Close()
	return testcount.ReadJUnit(content.Reader())
}
