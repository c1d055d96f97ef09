//go:build darwin || portable

package change_test

import (
	"testing"

	"cordon/internal/change"
)

func TestHeldUnderEverySpelling(t *testing.T) {
	for path, want := range map[string]string{
		".pro\ufb01le":                "?", // the ligature fi
		".github/work\ufb02ows/a.yml": "?",
		".hu\u017f\u212ay/x":          "?", // a long s, and the sign for kelvin
		"TOOLS/Hooks/pre-commit":      "?",
		"cafe\u0301/x":                "?",
		"CAF\u00c9/x":                 "?",
		"STRASSE/x":                   "?",
		"cafe/x":                      "",
		"tools/hooks2/x":              "",
	} {
		t.Run(path, func(t *testing.T) {
			b := newBox(t, "git init -q; git config core.hooksPath tools/hooks")
			b.cfg.Hold = []string{"caf\u00e9/", "stra\u00dfe/"}
			var err error
			b.Store, err = change.Open(b.cfg)
			b.must(err)
			b.run("mkdir -p $(dirname " + path + "); touch " + path)
			b.expect("A " + path + want)
		})
	}
}

func TestABareRepositoryInAnotherCaseIsHeld(t *testing.T) {
	b := newBox(t, "mkdir -p r/objects; touch r/HEAD")
	b.run("touch r/CONFIG")
	b.expect("A r/CONFIG?")
}
