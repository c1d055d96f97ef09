package check

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"cordon/internal/box"
	"cordon/internal/change"
	"cordon/internal/fsx"
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/testcount"
	"cordon/internal/text"
)

// maxNamed is how many weakened tests a result names.
const maxNamed = 10

// survey is what a change set does to the project's tests.
type survey struct {
	paths, tests int      // how many it changes, and how many of those serve tests
	edited       []string // all of those paths
	addsTests    bool
	warnings     []string
	weakened     int
	emptied      int
	comparison   testcount.Comparison
	deleted      []testcount.Weakening // or moved, which only the last file can tell
	// unignored is a path that is a change only because the box edited a .gitignore.
	unignored string
}

// ServesTests reports whether a path is a test or its data, and no part of what is tested.
func ServesTests(name string) bool {
	dirs := strings.Split(path.Dir(name), "/")
	if slices.ContainsFunc(dirs, func(dir string) bool {
		return slices.Contains([]string{"test", "tests", "__tests__", "spec", "testdata", "fixtures", "__fixtures__", "__snapshots__", "__mocks__"}, dir)
	}) {
		return true
	}
	// Any Rust file may hold tests, beside the code that they are of.
	return testcount.IsTestFile(name) && (path.Ext(name) != ".rs" || strings.HasSuffix(name, "tests.rs") || strings.HasSuffix(name, "_test.rs"))
}

func surveyOf(over []*box.Snapshot) (s survey, err error) {
	for _, snapshot := range over {
		if unignored := snapshot.Set.Unignored(); len(unignored) > 0 {
			s.unignored = unignored[0].Path
		}
		for _, c := range snapshot.Set.Changes {
			if s.paths++; ServesTests(c.Path) {
				s.tests, s.addsTests = s.tests+1, s.addsTests || c.Status == change.Added
			}
			if s.edited = append(s.edited, c.Path); c.Path == policy.ProjectFile {
				s.warnings = append(s.warnings, "the change edits "+policy.ProjectFile+"; the checks are those of the host's")
			}
			if testcount.IsTestFile(c.Path) {
				if err := s.read(snapshot.Set, c); err != nil {
					return s, fmt.Errorf("%s: %w", c.Path, err)
				}
			}
		}
	}
	for _, w := range s.deleted {
		if !s.comparison.Moved(w) {
			s.weaken(w)
		}
	}
	if more := s.weakened - maxNamed; more > 0 {
		s.warnings = append(s.warnings, "the change weakens "+text.Count(more, "more test"))
	}
	return s, nil
}

func (s *survey) read(set *change.Set, c *change.Change) error {
	if max(c.Old.Size, c.New.Size) > testcount.MaxSource {
		s.warn("%s is too large to search for deleted or skipped tests", c.Path)
		return nil
	}
	before, err := textOf(set.OpenOld, c, c.Old)
	if errors.Is(err, change.ErrNoBase) {
		s.warn("what %s held before is not known, so the change may delete tests", c.Path)
		return nil
	} else if err != nil {
		return err
	}
	after, err := textOf(set.OpenNew, c, c.New)
	if err != nil {
		return err
	}
	for _, w := range s.comparison.Weakened(c.Path, before, after) {
		if w.Kind == testcount.Deleted {
			s.deleted = append(s.deleted, w)
		} else {
			s.weaken(w)
		}
	}
	return nil
}

func (s *survey) weaken(w testcount.Weakening) {
	if w.Test == "" {
		s.warn("the change has %s the tests in %s", w.Kind, w.Path)
	} else if s.warn("the change has %s the test %.100s in %s", w.Kind, w.Test, w.Path); w.Kind == testcount.Emptied {
		s.emptied++
	}
}

func (s *survey) warn(format string, args ...any) {
	if s.weakened++; s.weakened <= maxNamed {
		s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
	}
}

// textOf returns one side of a change, or nil if that is no file.
func textOf(open func(*change.Change) (*fsx.Content, error), c *change.Change, side change.Entry) ([]byte, error) {
	content, err := open(c)
	if content == nil {
		return nil, err
	}
	defer content.Close()
	if side.Kind != fsx.File {
		return nil, nil
	}
	data, err := content.ReadAll()
	return append([]byte{}, data...), err
}

// scripts returns those of a contract's Scripts that the change edits.
func (s survey) scripts(c Contract) []string {
	return slices.DeleteFunc(c.Scripts(), func(script string) bool { return !slices.Contains(s.edited, script) })
}

// weigh adds the warnings to a result. A test whose body is gone executes nothing.
func (s survey) weigh(c Contract, r *Result) {
	for _, script := range s.scripts(c) {
		r.warn(EditsScript+": %s", script)
	}
	if i := slices.IndexFunc(s.edited, isInstalled); i >= 0 {
		r.warn("the change edits an installed dependency: %s", s.edited[i])
	}
	for _, line := range s.warnings {
		r.warn("%s", line)
	}
	if executed := r.Tests.Executed(); r.Verdict == journal.Pass && executed > 0 && executed <= s.emptied {
		r.conclude(journal.Hollow, "it executed %s, and the change has emptied %d", text.Count(executed, "test"), s.emptied)
	}
}

// isInstalled reports whether a path lies among installed dependencies, where a test runner may be.
func isInstalled(name string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool { return dir == "node_modules" || dir == "site-packages" })
}
